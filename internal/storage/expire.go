package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// maxCrashes is how many workers may die with a job, while it makes no progress, before it is failed.
const maxCrashes = 5

// ExpireLeases takes back the jobs of workers whose lease has run out.
func (s *Store) ExpireLeases(ctx context.Context) error {
	silent, err := raw[[]jobctx.WorkerID](s.reader(ctx), `
		SELECT id FROM workers WHERE NOT `+s.isAlive()+` AND id IN (
			SELECT session FROM jobs WHERE `+isRunning+`
			UNION SELECT holder FROM jobs WHERE `+isLive+` AND holder <> ''
				AND EXISTS (SELECT 1 FROM workers WHERE NOT gone AND NOT `+s.isAlive()+`))`)
	return wrap("expire leases", errors.Join(err, transactEach(ctx, s, silent, tx.releaseSilent)))
}

// releaseSilent frees the jobs of a worker that is still silent.
func (t tx) releaseSilent(worker jobctx.WorkerID) error {
	// The lock makes a late heartbeat wait, so that it cannot cover jobs that are being taken away.
	last, err := raw[[]millis](t.DB,
		"SELECT heartbeat FROM workers WHERE id = ? AND NOT "+t.store.isAlive()+t.store.dialect.lock, worker)
	if err != nil || len(last) == 0 {
		return err
	}
	return t.release(worker, last[0])
}

// release frees the jobs that a worker, last seen at a time, runs or holds.
func (t tx) release(worker jobctx.WorkerID, seen millis) error {
	rows, err := raw[[]*jobRow](t.DB, "SELECT * FROM jobs WHERE "+isLive+
		" AND (holder = ? OR state = 'running' AND session = ?) ORDER BY id"+t.store.dialect.lock, worker, worker)
	for _, row := range rows {
		if err == nil && row.Parent != "" { // ending its parent may have changed it
			row, err = t.job(jobctx.JobID(row.ID))
		}
		attached := err == nil && row.Holder == worker && row.job().Plan.Attached
		if err == nil && row.Holder == worker {
			err = t.setHolder(row, "")
		}
		if err == nil && row.State == jobctx.Running && row.Session == worker {
			err = t.reclaim(row, seen)
		}
		if err == nil && attached {
			err = t.stop([]string{row.ID}, jobctx.ReasonCancelled, "")
		}
	}
	return err
}

// reclaim ends the lease of a running job whose worker was last seen at a time.
func (t tx) reclaim(row *jobRow, seen millis) error {
	if row.Cancel != "" {
		return t.end(row, ending{State: jobctx.Cancelled, Reason: row.Cancel})
	}
	past, err := records(t.DB, row.ID, 0)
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
		if e.Type == jobctx.FinallyStart || e.Type == jobctx.CallEnd && e.Reason != string(jobctx.ReasonInterrupted) {
			crashes = 1
		}
	}
	if crashes >= maxCrashes {
		return t.end(row, ending{
			jobctx.Failed, jobctx.ReasonCrashLoop, fmt.Sprintf("%d workers in a row died while they ran it", crashes),
		})
	}
	row.Ran += max(0, int64(seen-row.ClaimedAt))
	return t.requeue(row, 0, requeued(jobctx.ReasonLeaseLost, 0))
}

// FailStranded fails the queued jobs that are tied to another machine, which no worker has been seen on for a time.
func (s *Store) FailStranded(ctx context.Context, away time.Duration) error {
	stranded := s.reader(ctx).Raw(`
		SELECT id FROM jobs WHERE `+isQueued+` AND machine NOT IN ('', ?)
			AND machine NOT IN (SELECT machine FROM workers WHERE heartbeat > `+s.dialect.now+` - ?)`,
		s.machine, max(away, LeaseTime).Milliseconds())
	return s.changeFound(ctx, stranded, func(t tx, id jobctx.JobID) error {
		row, err := t.job(id)
		if err != nil || row.State != jobctx.Queued {
			return err
		}
		return t.end(row, ending{jobctx.Failed, jobctx.ReasonWorkspaceLost, fmt.Sprintf(
			"its files are on the machine of worker %s, which has been away for more than %s", row.Worker, away)})
	})
}
