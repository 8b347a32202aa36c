package storage

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// A dialect holds the few places where the two databases' SQL differs.
type dialect struct {
	postgres    bool
	begin       string            // starts each write transaction, if set
	now         string            // the database's clock, in milliseconds
	lock        string            // ends a SELECT whose rows the transaction will change
	skip        string            // likewise, leaving out rows that others hold
	nowait      string            // likewise, but the transaction starts again if others hold a row
	keyShare    string            // ends a SELECT of routines: it waits for a change of one, but not for a job's result
	noKeyUpdate string            // ends the SELECT of those whose results the transaction will count
	types       *strings.Replacer // the placeholders in migrations
}

var (
	sqliteDialect = dialect{
		now:   "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
		types: strings.NewReplacer(" NAME", " TEXT", " BYTES", " BLOB", " CLUSTERED", " WITHOUT ROWID"),
	}
	postgresDialect = dialect{
		postgres:    true,
		now:         "(extract(epoch FROM clock_timestamp()) * 1000)::bigint",
		lock:        " FOR UPDATE",
		nowait:      " FOR UPDATE NOWAIT",
		skip:        " FOR UPDATE SKIP LOCKED",
		keyShare:    " FOR KEY SHARE",
		noKeyUpdate: " FOR NO KEY UPDATE",
		types:       strings.NewReplacer(" NAME", ` TEXT COLLATE "C"`, " BYTES", " BYTEA", " CLUSTERED", ""),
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
		return errors.New("--db looks like a server's address: write postgres://USER:PASSWORD@HOST:PORT/DATABASE, " +
			"or sqlite:PATH for a file of that name")
	}
	return s.connectSQLite(ctx, address)
}

func gormConfig() *gorm.Config {
	return &gorm.Config{Logger: logger.Discard, SkipDefaultTransaction: true, DisableAutomaticPing: true}
}
