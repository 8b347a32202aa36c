package storage

import (
	"context"
	"errors"

	"github.com/remit-run/remit/jobctx"
)

// lockOf returns the name under which a job takes its lock. One that an ancestor holds is
// shared with it: the job then takes turns only with that ancestor's other descendants.
func lockOf(plan *jobctx.Plan) string {
	for i := range plan.Ancestors {
		if from := &plan.Ancestors[i]; plan.Lock != "" && from.Lock == plan.Lock {
			return storable(plan.Lock) + "/" + string(from.Job)
		}
	}
	return storable(plan.Lock)
}

// holdsLock selects the job that has a lock. It has it from then on until it ends, also while it waits.
const holdsLock = needsLock + " AND " + isUnblocked

// GrantLocks gives each lock that is free to the oldest job that waits for it.
func (s *Store) GrantLocks(ctx context.Context) error {
	const free = `
		SELECT lock_name FROM jobs WHERE ` + needsLock + ` GROUP BY lock_name
		HAVING MIN(hold) >= ` + sqlBlocked + ` AND COUNT(CASE WHEN hold = ` + sqlLocked + ` THEN 1 END) > 0`
	names, err := raw[[]string](s.reader(ctx), free)
	return wrap("hand out locks", errors.Join(err, transactEach(ctx, s, names, tx.grantLock)))
}

// grantLock is the only way out of the state locked, and one transaction at a time runs it for a name.
func (t tx) grantLock(name string) error {
	if t.store.dialect.postgres { // SQLite runs one transaction at a time
		if err := t.Exec("SELECT pg_advisory_xact_lock(hashtextextended(?, 1))", name).Error; err != nil {
			return err
		}
	}
	const grant = `
		UPDATE jobs SET hold = ` + sqlPending + `
		WHERE hold + 0 = ` + sqlLocked + `
			AND id = (SELECT MIN(id) FROM jobs WHERE lock_name = ? AND ` + needsLock + ` AND hold = ` + sqlLocked + `)
			AND NOT EXISTS (SELECT 1 FROM jobs WHERE lock_name = ? AND ` + holdsLock + `)`
	return t.Exec(grant, name, name).Error
}
