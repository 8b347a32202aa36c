package storage

import (
	"context"
	"errors"
	"slices"

	"gorm.io/gorm"

	"github.com/remit-run/remit/jobctx"
)

// hasNoLiveChild is a condition on the job named p.
const hasNoLiveChild = "NOT EXISTS (SELECT 1 FROM jobs WHERE parent = p.id AND " + isLiveChild + ")"

// Advance moves on the jobs whose wait is over, and lets children out of their lines.
// It goes by what is stored, and not by what has just happened, so no crash can make it miss a job.
func (s *Store) Advance(ctx context.Context) error {
	return wrap("move waiting jobs on", errors.Join(s.advanceLines(ctx), s.wake(ctx)))
}

// wake queues, or ends, the jobs whose children have all ended or whose time has come.
func (s *Store) wake(ctx context.Context) error {
	const query = `
		SELECT id FROM jobs WHERE awaits <> '' AND awaits = 'time' AND ready_at <= ?
		UNION ALL SELECT id FROM jobs AS p WHERE awaits <> '' AND awaits = 'children' AND ` + hasNoLiveChild
	return s.changeFound(ctx, s.reader(ctx).Raw(query, at(s.Now())), tx.wake)
}

// changeFound changes each job whose id a query finds, many to a transaction, in the order of locking.
func (s *Store) changeFound(ctx context.Context, query *gorm.DB, change func(tx, jobctx.JobID) error) error {
	ids, err := scan[[]jobctx.JobID](query)
	errs := []error{err}
	slices.Sort(ids)
	for some := range slices.Chunk(ids, maxRows) {
		errs = append(errs, s.transact(ctx, func(t tx) error {
			for _, id := range some {
				if err := change(t, id); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	return errors.Join(errs...)
}

// wake looks again, with the row locked: another server may have woken the job, and it may be waiting anew.
func (t tx) wake(id jobctx.JobID) error {
	row, err := t.job(id)
	if err != nil || row.Awaits == "" || row.ReadyAt > at(t.now) && row.Awaits == awaitsTime {
		return err
	}
	if row.Awaits == awaitsChildren {
		if live, err := t.liveChildren(row.ID); err != nil || len(live) > 0 {
			return err
		}
	}
	if row.Ending != "" {
		return t.end(row, row.deferredEnding())
	}
	return t.requeue(row, 0)
}

// advanceLines lets out as many of each job's children as it has room for.
func (s *Store) advanceLines(ctx context.Context) error {
	const query = `
		SELECT id FROM jobs AS p WHERE width > 0
			AND width > (
				SELECT COUNT(*) FROM jobs WHERE parent = p.id AND ` + isLiveChild + ` AND hold < ` + sqlInLine + `)`
	return s.changeFound(ctx, s.reader(ctx).Raw(query), tx.advanceLine)
}

func (t tx) advanceLine(parent jobctx.JobID) error {
	// Its lock keeps two servers from filling the same room.
	width, err := raw[int](t.DB, "SELECT width FROM jobs WHERE id = ?"+t.store.dialect.lock, parent)
	if err != nil {
		return err
	}
	room, err := t.roomInLine(string(parent), width)
	if err != nil || room == 0 {
		return err
	}
	const release = `
		UPDATE jobs SET hold = ` + sqlReleased + ` WHERE hold + 0 = ` + sqlInLine + ` AND id IN (
			SELECT id FROM jobs WHERE parent = ? AND ` + isLiveChild + ` AND hold = ` + sqlInLine + `
			ORDER BY id LIMIT ?)`
	released := t.Exec(release, parent, room)
	if released.Error != nil || int(released.RowsAffected) == room {
		return released.Error
	}
	const emptied = `
		UPDATE jobs SET width = 0 WHERE id = ? AND NOT EXISTS (
			SELECT 1 FROM jobs WHERE parent = ? AND ` + isLiveChild + ` AND hold = ` + sqlInLine + `)`
	return t.Exec(emptied, parent, parent).Error
}
