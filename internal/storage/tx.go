package storage

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"gorm.io/gorm"
)

// A tx is a write transaction.
type tx struct {
	*gorm.DB
	ctx   context.Context
	store *Store
	now   time.Time
}

// transact runs change in a transaction, and again if PostgreSQL breaks a
// deadlock with it. A caller that goes away does not end it half-way.
func (s *Store) transact(ctx context.Context, change func(tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if s.dialect.postgres {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, writeTimeout)
		defer cancel()
	}
	for try := 0; ; try++ {
		err := awaitLock(ctx, func() error {
			return s.write.WithContext(ctx).Transaction(func(db *gorm.DB) error { return change(tx{db, ctx, s, s.Now()}) })
		})
		if pg, ok := errors.AsType[*pgconn.PgError](err); ok && try < 5 && (pg.Code == "40P01" || pg.Code == "23505") {
			continue // a deadlock, or a key that another transaction has just taken
		}
		if err == nil {
			s.changed.raise()
		}
		return err
	}
}

// awaitLock tries a write until no other process has a lock that it needs: SQLite's, or that of a row
// which it may not wait for. SQLite's own wait grows to 100 ms between tries, and can then miss
// every gap in the writes of a busy worker for seconds.
func awaitLock(ctx context.Context, write func() error) error {
	deadline := time.Now().Add(writeTimeout)
	for try := 0; ; try++ {
		err := write()
		if !locked(err) {
			return err
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("%w: another process is writing to it; if one is stopped, as by Ctrl-Z, resume or end it", err)
		}
		time.Sleep(time.Duration(min(1+try/200, 20)) * time.Millisecond) // a lock that is held for long is no busy worker's
	}
}

func locked(err error) bool {
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pg.Code == "55P03"
	}
	return err != nil && strings.Contains(err.Error(), "database is locked") // the driver's own type needs cgo
}
