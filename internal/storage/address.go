package storage

import (
	"context"
)

// NoteAddress records where this machine's server can be reached.
func (s *Store) NoteAddress(ctx context.Context, url string) error {
	return s.transact(ctx, func(t tx) error {
		const upsert = `
			INSERT INTO addresses VALUES (?, ?, ?)
			ON CONFLICT (machine) DO UPDATE SET url = excluded.url, noted_at = excluded.noted_at`
		return t.Exec(upsert, s.machine, url, at(t.now)).Error
	})
}

// Address returns the URL of this machine's latest server, or else of any machine's.
// It is empty if none has ever listened.
func (s *Store) Address(ctx context.Context) (string, error) {
	return raw[string](s.reader(ctx),
		"SELECT url FROM addresses ORDER BY machine = ? DESC, noted_at DESC LIMIT 1", s.machine)
}
