package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// maxCrashes is how many workers may die with a job, while it makes no progress, before it is failed.
const maxCrashes = 5

// A Backlog says what a reconciler has to look at.
type Backlog struct {
	// Dispatched has the oldest job of each lane that should be in Redis.
	Dispatched map[Lane]jobctx.JobID
	// Pending lists the lanes with jobs that nobody has dispatched yet.
	Pending []Lane
	// Blocked is set if some job waits for an earlier one of its routine.
	Blocked bool
}

// Backlog surveys the queued jobs. It takes one index probe for each lane, however long the lanes are.
func (s *Store) Backlog(ctx context.Context) (Backlog, error) {
	b := Backlog{Dispatched: map[Lane]jobctx.JobID{}}
	head := jobRow{Hold: dispatched - 1}
	db := s.read.WithContext(ctx)
	for {
		var next []jobRow
		// Every id sorts before "~", so this steps to the head of the next lane.
		err := db.Raw("SELECT hold, lane, id FROM jobs WHERE "+isQueued+" AND (hold, lane, id) > (?, ?, '~') ORDER BY hold, lane, id LIMIT 1",
			head.Hold, head.Lane).Scan(&next).Error
		if err != nil {
			return b, fmt.Errorf("survey the queue: %w", err)
		}
		if len(next) == 0 {
			return b, nil
		}
		switch head = next[0]; head.Hold {
		case dispatched:
			b.Dispatched[head.Lane] = jobctx.JobID(head.ID)
		case pending:
			b.Pending = append(b.Pending, head.Lane)
		case blocked:
			b.Blocked = true
			return b, nil
		}
	}
}

// Envelopes returns up to limit of the envelopes that should be in a lane, after
// a job's, oldest first, and the last one's id.
func (s *Store) Envelopes(ctx context.Context, lane Lane, after jobctx.JobID, limit int) ([]Dispatch, jobctx.JobID, error) {
	var rows []jobRow
	err := s.read.WithContext(ctx).Raw("SELECT id, lane, envelope FROM jobs WHERE "+isQueued+" AND hold = 0 AND lane = ? AND id > ? ORDER BY id LIMIT ?",
		lane, after, limit).Scan(&rows).Error
	if err != nil || len(rows) == 0 {
		return nil, after, err
	}
	return dispatches(rows), jobctx.JobID(rows[len(rows)-1].ID), nil
}

func dispatches(rows []jobRow) []Dispatch {
	out := make([]Dispatch, len(rows))
	for i, row := range rows {
		out[i] = Dispatch{row.Lane, row.Envelope}
	}
	return out
}

// Promote marks up to limit of a lane's pending jobs that are due as dispatched, and returns them for that.
func (s *Store) Promote(ctx context.Context, lane Lane, limit int) ([]Dispatch, error) {
	var rows []jobRow
	err := s.read.WithContext(ctx).Raw("SELECT id, lane, envelope FROM jobs WHERE "+isQueued+" AND hold = 1 AND lane = ? AND ready_at <= ? ORDER BY id LIMIT ?",
		lane, at(s.Now()), limit).Scan(&rows).Error
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = row.ID
	}
	return dispatches(rows), s.transact(ctx, func(t tx) error {
		return in(t.sql("UPDATE jobs SET hold = 0 WHERE hold + 0 = 1 AND ready_at <= ? AND id", int64(at(t.now))), ids).exec()
	})
}

// Unblock frees each blocked job that has become the oldest live one of its routine.
func (s *Store) Unblock(ctx context.Context) error {
	var ids []string
	err := s.read.WithContext(ctx).Raw("SELECT id FROM jobs WHERE " + isQueued + " AND hold = 2 AND id IN " +
		"(SELECT MIN(id) FROM jobs WHERE " + isLive + " GROUP BY routine || '')").Scan(&ids).Error
	for some := range slices.Chunk(ids, maxRows) {
		if err == nil {
			err = s.transact(ctx, func(t tx) error {
				return in(t.sql("UPDATE jobs SET hold = 1 WHERE hold + 0 = 2 AND id"), some).exec()
			})
		}
	}
	return err
}

// ExpireLeases takes back the jobs of workers whose lease has run out.
func (s *Store) ExpireLeases(ctx context.Context) error {
	var silent []jobctx.WorkerID
	err := s.read.WithContext(ctx).Raw("SELECT id FROM workers WHERE NOT " + s.isAlive() + " AND id IN " +
		"(SELECT session FROM jobs WHERE " + isRunning + " UNION SELECT holder FROM jobs WHERE " + isLive + " AND holder <> '' AND " +
		"EXISTS (SELECT 1 FROM workers WHERE NOT gone AND NOT " + s.isAlive() + "))").Scan(&silent).Error
	for i := 0; err == nil && i < len(silent); i++ {
		err = s.transact(ctx, func(t tx) error {
			// The lock makes a late heartbeat wait, so that it cannot cover jobs that are being taken away.
			var last []millis
			err := t.Raw("SELECT heartbeat FROM workers WHERE id = ? AND NOT "+s.isAlive()+s.dialect.lock, silent[i]).Scan(&last).Error
			if err != nil || len(last) == 0 {
				return err
			}
			return t.release(silent[i], last[0])
		})
	}
	if err != nil {
		return fmt.Errorf("expire leases: %w", err)
	}
	return nil
}

// release frees the jobs that a worker, last seen at a time, runs or holds.
func (t tx) release(worker jobctx.WorkerID, seen millis) error {
	var rows []*jobRow
	err := t.Raw("SELECT * FROM jobs WHERE "+isLive+" AND (holder = ? OR state = 'running' AND session = ?) ORDER BY id"+t.store.dialect.lock,
		worker, worker).Scan(&rows).Error
	for _, row := range rows {
		if err == nil && row.Holder == worker {
			err = t.setHolder(row, "")
		}
		if err == nil && row.State == jobctx.Running && row.Session == worker {
			err = t.reclaim(row, seen)
		}
	}
	return err
}

// reclaim ends the lease of a running job whose worker was last seen at a time.
func (t tx) reclaim(row *jobRow, seen millis) error {
	if row.Cancel != "" {
		return t.end(row, ending{state: jobctx.Cancelled, reason: row.Cancel})
	}
	past, err := records(t.DB, row.ID)
	if errors.Is(err, refusal.ErrConflict) {
		return t.end(row, ending{jobctx.Failed, jobctx.ReasonToolError, err.Error()})
	}
	if err != nil {
		return err
	}
	crashes := 1
	for _, e := range past {
		if e.Type == jobctx.JobRequeued && e.Reason == string(jobctx.ReasonLeaseLost) {
			crashes++
		}
		if e.Type == jobctx.CallEnd && e.Reason != string(jobctx.ReasonInterrupted) {
			crashes = 1
		}
	}
	if crashes >= maxCrashes {
		return t.end(row, ending{jobctx.Failed, jobctx.ReasonCrashLoop, fmt.Sprintf("%d workers in a row died while they ran it", crashes)})
	}
	row.Ran += max(0, int64(seen-row.ClaimedAt))
	return t.requeue(row, 0, requeued(jobctx.ReasonLeaseLost, 0))
}

// FailStranded fails the queued jobs that are tied to another machine, which no worker has been seen on for a time.
func (s *Store) FailStranded(ctx context.Context, away time.Duration) error {
	var ids []jobctx.JobID
	err := s.read.WithContext(ctx).Raw("SELECT id FROM jobs WHERE "+isQueued+" AND machine NOT IN ('', ?) AND machine NOT IN "+
		"(SELECT machine FROM workers WHERE heartbeat > "+s.dialect.now+" - ?)", s.machine, max(away, LeaseTime).Milliseconds()).Scan(&ids).Error
	for i := 0; err == nil && i < len(ids); i++ {
		err = s.transact(ctx, func(t tx) error {
			row, err := t.job(ids[i])
			if err != nil || row.State != jobctx.Queued {
				return err
			}
			return t.end(row, ending{jobctx.Failed, jobctx.ReasonWorkspaceLost,
				fmt.Sprintf("its files are on the machine of worker %s, which has been away for more than %s", row.Worker, away)})
		})
	}
	return err
}
