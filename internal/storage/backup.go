package storage

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// Backup writes a consistent copy of a SQLite database, which may be in use, to a new file.
func (s *Store) Backup(ctx context.Context, path string) error {
	if s.dialect.postgres {
		return errors.New("backup copies SQLite only; use pg_dump for PostgreSQL")
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return fmt.Errorf("%w; name a new file in a folder that exists", err)
	}
	err = awaitLock(ctx, func() error { return s.write.WithContext(ctx).Exec("VACUUM INTO ?", path).Error })
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(fmt.Errorf("back up to %s: %w", path, err), os.Remove(path))
	}
	return nil
}
