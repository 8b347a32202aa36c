package storage

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"gorm.io/gorm"

	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/remit-run/remit/internal/audit"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/retry"
	"github.com/remit-run/remit/internal/wakeup"
)

const (
	firstOutageWait = 20 * time.Millisecond
	maxOutageWait   = 500 * time.Millisecond
	// The wait for a lock grows slowly: only a lock that is held for long is no busy worker's.
	firstLockWait  = time.Millisecond
	maxLockWait    = 20 * time.Millisecond
	lockWaitGrowth = 1.002

	// PostgreSQL's codes. A transaction that meets one of the first two starts again, up to maxRestarts times.
	deadlockDetected = "40P01"
	uniqueViolation  = "23505"
	lockNotAvailable = "55P03"
	maxRestarts      = 5
)

// A tx is a write transaction.
type tx struct {
	*gorm.DB
	ctx   context.Context
	store *Store
	now   time.Time
	// audited is set once the transaction needs no further entry in the audit record.
	audited *bool
	// dispatchable is set once the transaction has made way for some job.
	dispatchable *bool
}

// inTransaction runs change once, and writes the entry for the audit record that ctx carries, if any.
func (s *Store) inTransaction(ctx context.Context, dispatchable *bool, change func(tx) error) error {
	return s.write.WithContext(ctx).Transaction(func(db *gorm.DB) error {
		if s.dialect.begin != "" {
			if err := db.Exec(s.dialect.begin).Error; err != nil {
				return err
			}
		}
		t := tx{db, ctx, s, s.Now(), new(false), dispatchable}
		if err := change(t); err != nil {
			return err
		}
		return t.auditPending()
	})
}

// transact runs change in a transaction, and again if PostgreSQL breaks a
// deadlock with it. A caller that goes away does not end it half-way.
// It also writes the entry for the audit record that ctx carries, if any.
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
		var dispatchable bool
		err := awaitLock(ctx, func() error {
			return s.inTransaction(ctx, &dispatchable, change)
		})
		pg, ok := errors.AsType[*pgconn.PgError](err)
		if ok && try < maxRestarts && (pg.Code == deadlockDetected || pg.Code == uniqueViolation) {
			continue // a deadlock, or a key that another transaction has just taken
		}
		if err == nil {
			s.changed.raise()
		}
		if err == nil && dispatchable {
			wakeup.Send(s.dispatchable)
		}
		if pending := audit.From(ctx); pending != nil && err == nil {
			pending.Written = true
		}
		return err
	}
}

// transactEach gives each of some items a transaction of its own, so that one which fails holds up no other.
func transactEach[T any](ctx context.Context, s *Store, items []T, change func(tx, T) error) error {
	var errs []error
	for _, item := range items {
		errs = append(errs, s.transact(ctx, func(t tx) error { return change(t, item) }))
	}
	return errors.Join(errs...)
}

// remove deletes the rows of a table that meet a condition, in a transaction of its own.
func (s *Store) remove(ctx context.Context, table schema.Tabler, condition ...any) error {
	return s.transact(ctx, func(t tx) error { return t.Delete(table, condition...).Error })
}

// createIfAbsent inserts a row, unless one has its key.
func (t tx) createIfAbsent(row schema.Tabler) *gorm.DB {
	return t.Clauses(clause.OnConflict{DoNothing: true}).Create(row)
}

// upsert inserts a row or, if one has its key, updates some columns of that one.
func (t tx) upsert(row schema.Tabler, key []string, update ...string) error {
	conflict := clause.OnConflict{DoUpdates: clause.AssignmentColumns(update)}
	for _, name := range key {
		conflict.Columns = append(conflict.Columns, clause.Column{Name: name})
	}
	return t.Clauses(conflict).Create(row).Error
}

// persist tries until the database answers, refuses for good, or ctx ends.
func persist(ctx context.Context, try func() error) error {
	outage := func(err error) bool {
		return !errors.Is(err, refusal.ErrConflict) && !errors.Is(err, refusal.ErrNotFound)
	}
	err := try()
	if err != nil && outage(err) { // setting a backoff up for each of a job's writes shows in its time
		err = tryWhile(ctx, outage, retry.Doubling(firstOutageWait, maxOutageWait), 0, try)
	}
	if err != nil && outage(err) {
		return errors.Join(context.Cause(ctx), err)
	}
	return err
}

// awaitLock tries a write until no other process has a lock that it needs: SQLite's, or that of a row
// which it may not wait for. SQLite's own wait grows to 100 ms between tries, and can then miss
// every gap in the writes of a busy worker for seconds.
func awaitLock(ctx context.Context, write func() error) error {
	schedule := retry.Doubling(firstLockWait, maxLockWait)
	schedule.Multiplier = lockWaitGrowth
	err := tryWhile(ctx, lockedOut, schedule, writeTimeout, write)
	if lockedOut(err) {
		return fmt.Errorf("%w: another process is writing to it; if one is stopped, as by Ctrl-Z, resume or end it",
			err)
	}
	return err
}

// tryWhile repeats try while its error is one that may pass, until ctx ends or, unless it is zero, patience does.
// It returns the last try's error.
func tryWhile(
	ctx context.Context, mayPass func(error) bool, schedule backoff.BackOff, patience time.Duration, try func() error,
) (err error) {
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		err = try()
		if err != nil && mayPass(err) {
			return struct{}{}, err
		}
		return struct{}{}, nil
	}, backoff.WithBackOff(schedule), backoff.WithMaxElapsedTime(patience))
	return err
}

func lockedOut(err error) bool {
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pg.Code == lockNotAvailable
	}
	return err != nil && strings.Contains(err.Error(), "database is locked") // the driver's own type needs cgo
}
