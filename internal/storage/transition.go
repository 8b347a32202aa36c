package storage

import (
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// An ending is a job's final state. The column of that name holds one as JSON.
type ending struct {
	State  jobctx.State  `json:"state"`
	Reason jobctx.Reason `json:"reason"`
	Detail string        `json:"detail"`
}

func (e ending) event() jobctx.Event {
	return jobctx.Event{Type: jobctx.JobEnd, State: e.State, Reason: string(e.Reason), Detail: e.Detail}
}

// A result is a job with its ending.
type result struct {
	job *jobRow
	ending
}

func (r *jobRow) cannotBecome(to jobctx.State) error {
	return refusal.Conflictf("job %s is %s, and cannot become %s", r.ID, r.State, to)
}

func (t tx) move(row *jobRow, to jobctx.State, events ...jobctx.Event) error {
	if row.State != to && !row.State.CanBecome(to) {
		return row.cannotBecome(to)
	}
	const update = `
		UPDATE jobs SET state = ?, hold = ?, lane = ?, ready_at = ?, machine = ?, ran = ?,
			cancel = '', awaits = ?, ending = ?, cleanup = ?
		WHERE id = ? AND state = ?`
	err := t.Exec(update, to, row.Dispatch, row.Subqueue, row.ReadyAt, row.Machine, row.Ran,
		row.Awaits, row.Ending, row.Cleanup, row.ID, row.State).Error
	if err != nil {
		return err
	}
	row.State = to
	return t.append(row.ID, events...)
}

// requeue leaves the dispatch to a reconciler.
func (t tx) requeue(row *jobRow, delay time.Duration, why ...jobctx.Event) error {
	row.Dispatch, row.Subqueue, row.ReadyAt, row.Awaits = pending, row.subqueueFor(true), 0, ""
	*t.dispatchable = true
	if delay > 0 {
		row.ReadyAt = at(t.now.Add(delay))
	}
	return t.move(row, jobctx.Queued, why...)
}

func requeued(reason jobctx.Reason, delay time.Duration) jobctx.Event {
	e := jobctx.Event{Type: jobctx.JobRequeued, Reason: string(reason)}
	if delay > 0 {
		e.Detail = "next attempt in " + delay.String()
	}
	return e
}

// end ends a locked job that no worker is writing to, after some last events.
// A job with live children first stops them and waits, and one with a finally first runs that.
func (t tx) end(row *jobRow, e ending, events ...jobctx.Event) error {
	if !row.State.CanBecome(e.State) {
		return row.cannotBecome(e.State)
	}
	if row.State == jobctx.Waiting {
		if err := t.withdraw(row.ID); err != nil {
			return err
		}
	}
	e.Detail = storable(e.Detail)
	if deferred, err := t.deferEnd(row, &e, events); deferred || err != nil {
		return err
	}
	if err := t.append(row.ID, append(events, e.event())...); err != nil {
		return err
	}
	return t.finish([]result{{row, e}})
}

// finish writes final states, with one statement for the jobs that end alike.
func (t tx) finish(results []result) error {
	alike := map[ending][]string{}
	for _, r := range results {
		alike[r.ending] = append(alike[r.ending], r.job.ID)
		*t.dispatchable = *t.dispatchable || r.job.Parent != "" || r.job.LockName != "" || r.job.Overlap != ""
	}
	const update = "UPDATE jobs SET state = ?, reason = ?, detail = ?, ended_at = ?, hold = " + sqlDispatched +
		", lane = '', awaits = '', ending = '', width = 0 WHERE id"
	for e, ids := range alike {
		if err := t.execIn(update, ids, string(e.State), string(e.Reason), e.Detail, int64(at(t.now))); err != nil {
			return err
		}
	}
	return t.countResults(results)
}
