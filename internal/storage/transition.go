package storage

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// An ending is a job's final state.
type ending struct {
	state  jobctx.State
	reason jobctx.Reason
	detail string
}

// A result is a job with its ending.
type result struct {
	job *jobRow
	ending
}

// move changes the state of a locked row to one that is not final.
func (t tx) move(row *jobRow, to jobctx.State, events ...jobctx.Event) error {
	if !row.State.CanBecome(to) {
		return refusal.Conflict(fmt.Sprintf("job %s is %s, and cannot become %s", row.ID, row.State, to))
	}
	err := t.Exec("UPDATE jobs SET state = ?, hold = ?, lane = ?, ready_at = ?, machine = ?, ran = ? WHERE id = ? AND state = ?",
		to, row.Hold, row.Lane, row.ReadyAt, row.Machine, row.Ran, row.ID, row.State).Error
	if err != nil {
		return err
	}
	row.State = to
	return t.append(row.ID, events...)
}

// requeue leaves the dispatch to a reconciler.
func (t tx) requeue(row *jobRow, delay time.Duration, why jobctx.Event) error {
	row.Hold, row.Lane, row.ReadyAt = pending, row.laneFor(true), 0
	if delay > 0 {
		row.ReadyAt = at(t.now.Add(delay))
	}
	return t.move(row, jobctx.Queued, why)
}

func requeued(reason jobctx.Reason, delay time.Duration) jobctx.Event {
	e := jobctx.Event{Type: jobctx.JobRequeued, Reason: string(reason)}
	if delay > 0 {
		e.Detail = "next attempt in " + delay.String()
	}
	return e
}

// end ends a locked job that no worker is writing to, after some last events.
func (t tx) end(row *jobRow, e ending, events ...jobctx.Event) error {
	if !row.State.CanBecome(e.state) {
		return refusal.Conflict(fmt.Sprintf("job %s is %s, and cannot become %s", row.ID, row.State, e.state))
	}
	if row.State == jobctx.Waiting {
		if err := t.withdraw(row.ID); err != nil {
			return err
		}
	}
	e.detail = storable(e.detail)
	if err := t.append(row.ID, append(events, jobctx.Event{Type: jobctx.JobEnd, State: e.state, Reason: string(e.reason), Detail: e.detail})...); err != nil {
		return err
	}
	return t.finish([]result{{row, e}})
}

// finish writes final states, with one statement for the jobs that end alike.
func (t tx) finish(results []result) error {
	alike := map[ending][]string{}
	for _, r := range results {
		alike[r.ending] = append(alike[r.ending], r.job.ID)
	}
	for e, all := range alike {
		for ids := range slices.Chunk(all, maxKeys) {
			s := t.sql("UPDATE jobs SET state = ?, reason = ?, detail = ?, ended_at = ?, hold = 0, lane = '' WHERE id",
				string(e.state), string(e.reason), e.detail, int64(at(t.now)))
			if err := in(s, ids).exec(); err != nil {
				return err
			}
		}
	}
	return t.score(results)
}

// stop cancels a live job. One that is running is marked, and its worker ends it.
func (t tx) stop(id jobctx.JobID, reason jobctx.Reason) error {
	row, err := t.job(id)
	if err != nil || row.State.Ended() {
		return err
	}
	if row.State == jobctx.Running {
		return t.Exec("UPDATE jobs SET cancel = ? WHERE id = ?", reason, id).Error
	}
	return t.end(row, ending{state: jobctx.Cancelled, reason: reason})
}

// Cancel ends a job that is queued or waiting, and tells the worker of a running one to stop it.
func (s *Store) Cancel(ctx context.Context, id jobctx.JobID) error {
	return s.transact(ctx, func(t tx) error {
		row, err := t.job(id)
		if err != nil {
			return err
		}
		if row.State.Ended() {
			return refusal.Conflict(fmt.Sprintf("job %s has already ended: it %s", id, pastTense(row.State)))
		}
		return t.stop(id, jobctx.ReasonCancelled)
	})
}

func pastTense(state jobctx.State) string {
	if state == jobctx.Succeeded || state == jobctx.Failed {
		return string(state)
	}
	return "was " + string(state)
}

// Hold reserves an unfinished job for a foreground worker, until that worker is gone.
func (s *Store) Hold(ctx context.Context, id jobctx.JobID, worker jobctx.WorkerID) error {
	w, err := s.Worker(ctx, worker)
	if err != nil {
		return err
	}
	return s.transact(ctx, func(t tx) error {
		row, err := t.job(id)
		if err != nil {
			return err
		}
		var rivals int64
		if err := t.Table("workers").Where("id = ? AND "+s.isAlive(), row.Holder).Count(&rivals).Error; err != nil {
			return err
		}
		switch {
		case row.State.Ended():
			return refusal.Conflict(fmt.Sprintf("job %s has already ended: it %s; `remit retry %[1]s` makes a new one", id, pastTense(row.State)))
		case row.Machine != "" && row.Machine != w.Machine:
			return refusal.Conflict(fmt.Sprintf("job %s has files on another machine (worker %s); continue it there", id, row.Worker))
		case row.Node != "" && row.Node != w.Name:
			return refusal.Conflict(fmt.Sprintf("job %s is pinned to the worker %q; start that worker, or continue with --name", id, row.Node))
		case rivals > 0 && row.Holder != w.ID:
			return ErrHeld
		}
		return t.setHolder(row, w.ID)
	})
}

// ErrHeld reports that another foreground worker has a job, or had it until a moment ago.
var ErrHeld = refusal.Conflict("another `remit run` or `remit continue` has the job")

func (t tx) setHolder(row *jobRow, holder jobctx.WorkerID) error {
	row.Holder = holder
	if row.State == jobctx.Queued {
		row.Lane, row.Hold = row.laneFor(true), max(row.Hold, pending)
	}
	return t.Exec("UPDATE jobs SET holder = ?, lane = ?, hold = ? WHERE id = ?", holder, row.Lane, row.Hold, row.ID).Error
}
