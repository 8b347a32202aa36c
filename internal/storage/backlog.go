package storage

import (
	"context"
	"database/sql"

	"github.com/remit-run/remit/jobctx"
)

// A Backlog says what a reconciler has to look at.
type Backlog struct {
	// Dispatched has the oldest job of each subqueue that should be in Redis.
	Dispatched map[Subqueue]jobctx.JobID
	// Pending lists the subqueues with jobs that nobody has dispatched yet.
	Pending []Subqueue
	// Held is set if some job waits for an earlier one of its routine, or for a lock.
	Held bool
}

// Idle reports whether no job is queued, waits for its children or a time, or is owed to a routine with `after`.
// It is one query in the place of four, for a server that has nothing to do.
func (s *Store) Idle(ctx context.Context) (bool, error) {
	return raw[bool](s.reader(ctx), `SELECT NOT EXISTS (
		SELECT 1 FROM jobs WHERE `+isQueued+`
		UNION ALL SELECT 1 FROM jobs WHERE awaits <> ''
		UNION ALL SELECT 1 FROM jobs WHERE width > 0
		UNION ALL SELECT 1 FROM successions)`)
}

// Backlog surveys the queued jobs. It takes one index probe for each subqueue, however long the subqueues are.
func (s *Store) Backlog(ctx context.Context) (Backlog, error) {
	b := Backlog{Dispatched: map[Subqueue]jobctx.JobID{}}
	head := jobRow{Dispatch: dispatched - 1}
	db := s.reader(ctx)
	for {
		// Every id sorts before "~", so this steps to the head of the next subqueue.
		next, err := raw[[]jobRow](db, "SELECT hold, lane, id FROM jobs WHERE "+isQueued+
			" AND (hold, lane, id) > (?, ?, '~') ORDER BY hold, lane, id LIMIT 1", head.Dispatch, head.Subqueue)
		if err != nil || len(next) == 0 {
			return b, wrap("survey the queue", err)
		}
		switch head = next[0]; head.Dispatch {
		case dispatched:
			b.Dispatched[head.Subqueue] = jobctx.JobID(head.ID)
		case pending:
			b.Pending = append(b.Pending, head.Subqueue)
		case blocked, locked:
			b.Held = true
			return b, nil
		case inLine:
			return b, nil
		}
	}
}

// Envelopes returns up to limit of the envelopes that should be in a subqueue, after
// a job's, oldest first, and the last one's id.
func (s *Store) Envelopes(
	ctx context.Context, subqueue Subqueue, after jobctx.JobID, limit int,
) ([][]byte, jobctx.JobID, error) {
	ids, envelopes, err := s.queued(ctx, isDispatched+" AND lane = ? AND id > ?", limit, subqueue, after)
	if err != nil || len(ids) == 0 {
		return nil, after, err
	}
	return envelopes, jobctx.JobID(ids[len(ids)-1]), nil
}

// Promote marks up to limit of a subqueue's pending jobs that are due as dispatched,
// and returns their envelopes for that.
func (s *Store) Promote(ctx context.Context, subqueue Subqueue, limit int) ([][]byte, error) {
	ids, envelopes, err := s.queued(ctx, isPending+" AND lane = ? AND ready_at <= ?", limit, subqueue, at(s.Now()))
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	return envelopes, s.transact(ctx, func(t tx) error {
		return t.execIn("UPDATE jobs SET hold = "+sqlDispatched+" WHERE "+stillPending+" AND ready_at <= ? AND id", ids,
			int64(at(t.now)))
	})
}

// queued returns the oldest queued jobs that meet a condition.
func (s *Store) queued(
	ctx context.Context, condition string, limit int, args ...any,
) (ids []string, envelopes [][]byte, err error) {
	query := "SELECT id, envelope FROM jobs WHERE " + isQueued + " AND " + condition + " ORDER BY id LIMIT ?"
	err = s.each(ctx, func(rows *sql.Rows) error {
		var id string
		var envelope []byte
		err := rows.Scan(&id, &envelope)
		ids, envelopes = append(ids, id), append(envelopes, envelope)
		return err
	}, query, append(args, limit)...)
	return ids, envelopes, err
}
