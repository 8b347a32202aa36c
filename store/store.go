// Package store opens the database of routines, jobs, journals and approvals, in
// SQLite or PostgreSQL, and reads it. The database is the truth: everything in
// Redis can be rebuilt from it. Jobs change only through a scheduler or a worker.
package store

import (
	"context"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// ErrNotFound is wrapped by every error that reports a missing record.
var ErrNotFound = refusal.ErrNotFound

// ErrConflict is wrapped by every error that refuses a change because of a record's state.
var ErrConflict = refusal.ErrConflict

// Options say where a store lives.
type Options struct {
	// Data is this machine's folder: scratch folders, caches, the key and the default database.
	// It is created if need be.
	Data string
	// URL is a postgres:// URL, or a SQLite file as a path or sqlite://PATH. Empty means remit.db in Data.
	URL string
	// Key encrypts secrets and masked values. Empty means a random key that is kept in Data.
	Key string
}

// A Store is an open database. It is safe for concurrent use, and many processes may share one database.
//
// It is the private store under another name, so that only the methods here are public.
type Store storage.Store

func (s *Store) inside() *storage.Store { return (*storage.Store)(s) }

// Open opens a store and migrates it to this version. It refuses one from a newer version.
func Open(ctx context.Context, opts Options) (*Store, error) {
	s, err := storage.Open(ctx, storage.Options{Data: opts.Data, URL: opts.URL, Key: opts.Key})
	return (*Store)(s), err
}

// Close closes the database's connections.
func (s *Store) Close() error { return s.inside().Close() }

// Job returns the job whose id is, starts with or ends with id.
func (s *Store) Job(ctx context.Context, id jobctx.JobID) (jobctx.Job, error) {
	return s.inside().Job(ctx, id)
}

// A Filter picks jobs. The zero value picks the newest 50.
type Filter struct {
	Routine string
	State   jobctx.State
	// Parent, a job's full id, picks the jobs that it started.
	Parent jobctx.JobID
	// Before continues a listing after the job with this id.
	Before jobctx.JobID
	Limit  int
}

// Jobs returns jobs, newest first.
func (s *Store) Jobs(ctx context.Context, f Filter) ([]jobctx.Job, error) {
	return s.inside().Jobs(ctx, resource.JobFilter(f))
}

// Journal returns all of a job's events so far. It needs the job's full id.
func (s *Store) Journal(ctx context.Context, id jobctx.JobID) ([]jobctx.Event, error) {
	return s.inside().Journal(ctx, id)
}

// Approvals returns the asks that wait for a person, oldest first.
func (s *Store) Approvals(ctx context.Context) ([]jobctx.Approval, error) {
	return s.inside().Approvals(ctx)
}

// SetSecret stores a secret, encrypted.
func (s *Store) SetSecret(ctx context.Context, name, value string) error {
	return s.inside().SetSecret(ctx, name, value)
}
