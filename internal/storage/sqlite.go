package storage

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"gorm.io/driver/sqlite"
	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/fspath"
)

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
	dsn := "file:" + (&url.URL{Path: path}).EscapedPath() + "?_synchronous=FULL&_stmt_cache_size=128&_mutex=no"
	s.write, err = openSQLite(ctx, dsn+"&_txlock=immediate&_busy_timeout=0&_cache_size=-8000", 1, writerSettings)
	if err == nil {
		s.read, err = openSQLite(ctx, dsn+"&_query_only=1&_busy_timeout=20000&_cache_size=-1000", 4, "SELECT 1")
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

// The page size counts only for a new file, and must come before the switch to WAL. With
// these sizes a commit writes fewer pages, and a busy page is checkpointed less often.
// The temporary store holds what a statement of many rows needs in order to undo itself.
const writerSettings = "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 2000; " +
	"PRAGMA temp_store = MEMORY"

func openSQLite(ctx context.Context, dsn string, connections int, first string) (*gorm.DB, error) {
	pool, err := sql.Open(sqlite.DriverName, dsn)
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	err = awaitLock(ctx, func() error {
		_, err := pool.ExecContext(ctx, first)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return gorm.Open(sqlite.New(sqlite.Config{Conn: pool}), gormConfig())
}
