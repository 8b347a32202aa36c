// Package storage is the inside of package store, which the scheduler, the worker
// and the server share. It keeps routines, jobs, their journals and approvals in
// SQLite or PostgreSQL. The database is the truth: every change of a job's state is one
// guarded write here, and everything in Redis can be rebuilt from it.
package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/storage/internal/vault"
)

// Options say where a store lives.
type Options struct {
	// Data is this machine's folder: scratch folders, caches, the key and the default database.
	// It is created if need be.
	Data string
	// URL is a postgres:// URL, or a SQLite file as a path or sqlite://PATH. Empty means remit.db in Data.
	URL string
	// Key encrypts secrets and masked values. Empty means a random key that is kept in Data.
	Key string
	// Clock tells the time for everything but leases, which use the database's. Nil means time.Now.
	Clock func() time.Time
	// Log is nil for slog's default.
	Log *slog.Logger
}

// A Store is an open database. It is safe for concurrent use, and many processes may share one database.
type Store struct {
	dialect       dialect
	read, write   *gorm.DB
	data          string
	files         []string // the SQLite database and its companions
	machine       string
	installation  string
	clock         func() time.Time
	vault         *vault.Vault
	keyInFile     bool   // the key is that of the data folder
	keyCheck      string // as it was when the store was opened
	writers       writers
	changed       signal
	dispatchable  chan struct{}
	secrets       secretCache
	log           *slog.Logger
	closed        atomic.Bool
	journals      journalCache
	newerLoggedAt atomic.Int64 // in minutes
	rulesets      sync.Map     // digest to the used_until that is known to be stored
	lastRuleset   atomic.Pointer[ruleset]
	lastContents  atomic.Pointer[contents]
}

// Open opens a store and migrates it to this version. It refuses one from a newer version.
func Open(ctx context.Context, opts Options) (*Store, error) {
	s := &Store{clock: opts.Clock, log: cmp.Or(opts.Log, slog.Default()), dispatchable: make(chan struct{}, 1)}
	if s.clock == nil {
		s.clock = time.Now
	}
	if err := s.openData(opts); err != nil {
		return nil, fmt.Errorf("open the data folder %q: %w", opts.Data, err)
	}
	err := s.connect(ctx, opts.URL)
	if err == nil {
		s.writers = newWriters(s.dialect)
		err = s.migrate(ctx)
	}
	if err == nil {
		err = s.settleKey(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close closes the database's connections.
func (s *Store) Close() error {
	s.closed.Store(true)
	var errs []error
	for _, db := range []*gorm.DB{s.read, s.write} {
		if db == nil {
			continue
		}
		pool, err := db.DB()
		if err == nil {
			err = pool.Close()
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	var id string
	return s.reader(ctx).Raw("SELECT id FROM installation").Scan(&id).Error
}

// ProbeWrite reports whether the database takes a write before ctx ends.
func (s *Store) ProbeWrite(ctx context.Context) error {
	// SQLite writes nothing for a value that stays the same.
	const write = "UPDATE installation SET probed_at = ?"
	return awaitLock(ctx, func() error { return s.write.WithContext(ctx).Exec(write, time.Now().UnixNano()).Error })
}

// Now returns the time on the store's clock, to the millisecond that it stores.
func (s *Store) Now() time.Time { return s.clock().UTC().Truncate(time.Millisecond) }
