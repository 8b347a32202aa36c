// Package storage is the inside of package store, which the scheduler, the worker
// and the server share. It keeps routines, jobs, their journals and approvals in
// SQLite or PostgreSQL. The database is the truth: every change of a job's state is one
// guarded write here, and everything in Redis can be rebuilt from it.
package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/storage/internal/vault"
)

// Options say where a store lives.
type Options struct {
	// Data is this machine's folder: scratch folders, caches, the key and the default database. It is created if need be.
	Data string
	// URL is a postgres:// URL, or a SQLite file as a path or sqlite://PATH. Empty means remit.db in Data.
	URL string
	// Key encrypts secrets and masked values. Empty means a random key that is kept in Data.
	Key string
	// Clock tells the time for everything but leases, which use the database's. Nil means time.Now.
	Clock func() time.Time
}

// A Store is an open database. It is safe for concurrent use, and many processes may share one database.
type Store struct {
	dialect      dialect
	read, write  *gorm.DB
	data         string
	files        []string // the SQLite database and its companions
	machine      string
	installation string
	clock        func() time.Time
	vault        *vault.Vault
	writer       writer
	changed      signal
	secrets      secretCache
	rulesets     sync.Map // digests known to be stored
	lastRuleset  atomic.Pointer[ruleset]
	lastContents atomic.Pointer[contents]
}

// Open opens a store and migrates it to this version. It refuses one from a newer version.
func Open(ctx context.Context, opts Options) (*Store, error) {
	s := &Store{clock: opts.Clock}
	if s.clock == nil {
		s.clock = time.Now
	}
	if err := s.openData(opts); err != nil {
		return nil, fmt.Errorf("open the data folder %q: %w", opts.Data, err)
	}
	if err := s.connect(ctx, opts.URL); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) openData(opts Options) (err error) {
	if opts.Data == "" {
		return errors.New("none is set: name one with --data")
	}
	if err := os.MkdirAll(opts.Data, 0o700); err != nil {
		return fmt.Errorf("%w; name another with --data", err)
	}
	if s.data, err = realPath(opts.Data); err != nil {
		return err
	}
	if s.machine, err = readOrMake(filepath.Join(s.data, "machine"), newID()); err != nil {
		return err
	}
	key := strings.TrimSpace(opts.Key)
	if key == "" {
		if key, err = readOrMake(filepath.Join(s.data, "key"), rand.Text()+rand.Text()); err != nil {
			return err
		}
	}
	s.vault, err = vault.New(key)
	return err
}

func realPath(path string) (string, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

// readOrMake returns a private file's text, which is fresh if no other process got there first.
func readOrMake(path, fresh string) (string, error) {
	text, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(text)), err
	}
	tmp, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return "", err
	}
	_, err = tmp.WriteString(fresh + "\n")
	if err = errors.Join(err, tmp.Sync(), tmp.Close()); err == nil {
		if err = os.Link(tmp.Name(), path); errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	if err := errors.Join(err, os.Remove(tmp.Name())); err != nil {
		return "", err
	}
	text, err = os.ReadFile(path)
	return strings.TrimSpace(string(text)), err
}

// Close closes the database's connections.
func (s *Store) Close() error {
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
	return s.read.WithContext(ctx).Raw("SELECT id FROM installation").Scan(&id).Error
}

// Now returns the time on the store's clock, to the millisecond that it stores.
func (s *Store) Now() time.Time { return s.clock().UTC().Truncate(time.Millisecond) }

// A Site says where a store is.
type Site struct {
	// Installation identifies the database, and Machine the data folder.
	Installation, Machine string
	// Data is the data folder's real path.
	Data string
	// Private lists what no job may reach: the data folder, and a SQLite database kept elsewhere.
	Private []string
}

// Scratches returns the folder that holds jobs' scratch folders, each under its job's id.
func (s Site) Scratches() string { return filepath.Join(s.Data, "scratch", s.Installation) }

// Caches returns the folder that holds routines' home folders.
func (s Site) Caches() string { return filepath.Join(s.Data, "cache") }

// Site returns where the store is.
func (s *Store) Site() Site {
	return Site{Installation: s.installation, Machine: s.machine, Data: s.data, Private: append([]string{s.data}, s.files...)}
}

// Changed returns a channel that closes at this Store's next write. Other
// processes' writes do not close it, so a reader polls as well.
func (s *Store) Changed() <-chan struct{} { return s.changed.wait() }

// A signal wakes all who wait for it.
type signal struct {
	mu sync.Mutex
	ch chan struct{}
}

func (s *signal) wait() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}

// millis is a stored time. Zero means none.
type millis int64

func at(t time.Time) millis {
	if t.IsZero() {
		return 0
	}
	return millis(t.UnixMilli())
}

func (m millis) time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(m)).UTC()
}

// storable makes text fit a column of either database.
func storable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}
