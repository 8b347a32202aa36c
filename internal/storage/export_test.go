package storage

import (
	"context"
	"crypto/sha256"
)

// Exec runs a statement, as somebody at the database's prompt would.
func (s *Store) Exec(statement string, args ...any) error {
	return awaitLock(context.Background(), func() error { return s.write.Exec(statement, args...).Error })
}

// Count returns the number of a table's rows.
func (s *Store) Count(table string) (n int64, err error) {
	err = s.read.Table(table).Count(&n).Error
	return n, err
}

// ReplaceEnvelope stores an envelope as another version would have.
func (s *Store) ReplaceEnvelope(envelope []byte) error {
	id, _ := envelopeID(envelope)
	digest := sha256.Sum256(envelope)
	return s.Exec("UPDATE jobs SET envelope = ?, digest = ? WHERE id = ?", blob(envelope), blob(digest[:]), id)
}

// BeginRevoke is a Revoke that dies after its first commit.
func (s *Store) BeginRevoke(ctx context.Context, name string) error {
	return s.transact(ctx, func(t tx) error { return t.revoke(name, "tester") })
}
