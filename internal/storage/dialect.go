package storage

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/postgres"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/remit-run/remit/internal/fspath"
)

// A dialect holds the few places where the two databases' SQL differs.
type dialect struct {
	postgres bool
	now      string            // the database's clock, in milliseconds
	lock     string            // ends a SELECT whose rows the transaction will change
	skip     string            // likewise, leaving out rows that others hold
	types    *strings.Replacer // the placeholders in migrations
}

var (
	sqliteDialect = dialect{
		now:   "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
		types: strings.NewReplacer(" NAME", " TEXT", " BYTES", " BLOB", " CLUSTERED", " WITHOUT ROWID"),
	}
	postgresDialect = dialect{
		postgres: true,
		now:      "(extract(epoch FROM clock_timestamp()) * 1000)::bigint",
		lock:     " FOR UPDATE",
		skip:     " FOR UPDATE SKIP LOCKED",
		types:    strings.NewReplacer(" NAME", ` TEXT COLLATE "C"`, " BYTES", " BYTEA", " CLUSTERED", ""),
	}
)

const (
	writeTimeout = 30 * time.Second
	// A frozen process must not hold row locks for longer than its lease.
	postgresIdleInTransaction = "3000"
)

func (s *Store) connect(ctx context.Context, address string) error {
	scheme, rest, hasScheme := strings.Cut(address, ":")
	switch {
	case address == "":
		return s.connectSQLite(ctx, filepath.Join(s.data, "remit.db"))
	case scheme == "postgres" || scheme == "postgresql":
		return s.connectPostgres(ctx, address)
	case hasScheme && (scheme == "sqlite" || scheme == "sqlite3" || scheme == "file"):
		return s.connectSQLite(ctx, strings.TrimPrefix(rest, "//"))
	case strings.HasPrefix(rest, "//"):
		return fmt.Errorf("--db does not know %s://; give a postgres:// URL or the path of a SQLite file", scheme)
	}
	if strings.ContainsAny(filepath.Base(address), ":=") {
		return errors.New("--db looks like a server's address: write postgres://USER:PASSWORD@HOST:PORT/DATABASE, or sqlite:PATH for a file of that name")
	}
	return s.connectSQLite(ctx, address)
}

func gormConfig() *gorm.Config {
	return &gorm.Config{Logger: logger.Discard, SkipDefaultTransaction: true, DisableAutomaticPing: true}
}

func (s *Store) connectPostgres(ctx context.Context, address string) error {
	cfg, err := pgx.ParseConfig(address)
	if err != nil {
		return errors.New("--db is not a valid URL: write postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	if cfg.ConnectTimeout == 0 {
		cfg.ConnectTimeout = 5 * time.Second
	}
	cfg.RuntimeParams["idle_in_transaction_session_timeout"] = postgresIdleInTransaction
	// Plans are cached, and one that was made while a table was small would go on reading all of it.
	cfg.RuntimeParams["enable_seqscan"], cfg.RuntimeParams["enable_bitmapscan"], cfg.RuntimeParams["jit"] = "off", "off", "off"
	pool := stdlib.OpenDB(*cfg)
	pool.SetMaxOpenConns(8)
	pool.SetMaxIdleConns(8)
	s.dialect = postgresDialect
	if s.write, err = gorm.Open(postgres.New(postgres.Config{Conn: pool}), gormConfig()); err == nil {
		s.read, err = s.write, pool.PingContext(ctx)
	}
	if err != nil {
		return fmt.Errorf("reach PostgreSQL (check --db): %w", err)
	}
	return nil
}

func (s *Store) connectSQLite(ctx context.Context, path string) error {
	s.dialect = sqliteDialect
	if err := touch(path); err != nil {
		return fmt.Errorf("open the database (check --db): %w", err)
	}
	path, err := realPath(path)
	if err != nil {
		return err
	}
	if !fspath.Within(s.data, path) {
		s.files = []string{path, path + "-wal", path + "-shm"}
	}
	dsn := "file:" + (&url.URL{Path: path}).EscapedPath() +
		"?_journal_mode=WAL&_synchronous=FULL&_busy_timeout=20000&_stmt_cache_size=128&_mutex=no"
	if s.write, err = openSQLite(ctx, dsn+"&_txlock=immediate&_cache_size=-8000", 1); err == nil {
		s.read, err = openSQLite(ctx, dsn+"&_query_only=1&_cache_size=-1000", 4)
	}
	if err != nil && strings.Contains(err.Error(), "CGO_ENABLED=0") {
		return errors.New("this build has no SQLite, because it was made without cgo: " +
			"install a C compiler and build it with CGO_ENABLED=1, or give --db a postgres:// URL")
	}
	if err != nil {
		return fmt.Errorf("open the database %s: %w", path, err)
	}
	return nil
}

// touch makes a missing file private. It must not open one that exists: closing
// any descriptor drops the locks that SQLite holds on the file in this process.
func touch(path string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

func openSQLite(ctx context.Context, dsn string, connections int) (*gorm.DB, error) {
	pool, err := sql.Open(sqlite.DriverName, dsn)
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	// Processes that switch a new file to WAL at the same moment are refused without waiting.
	err = pool.PingContext(ctx)
	for try := 0; try < 200 && err != nil && strings.Contains(err.Error(), "locked"); try++ {
		time.Sleep(25 * time.Millisecond)
		err = pool.PingContext(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return gorm.Open(sqlite.New(sqlite.Config{Conn: pool}), gormConfig())
}
