package store

import "context"

// Backup writes a consistent copy of a SQLite database, which may be in use, to a new file.
func (s *Store) Backup(ctx context.Context, path string) error { return s.inside().Backup(ctx, path) }
