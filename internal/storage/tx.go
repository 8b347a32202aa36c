package storage

import (
	"context"
	"errors"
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
