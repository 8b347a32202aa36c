package storage

import (
	"encoding/json"
	"fmt"

	"github.com/remit-run/remit/jobctx"
)

func (e ending) encode() string {
	text, _ := json.Marshal(e) // text always encodes
	return string(text)
}

// deferredEnding returns how a job that is stopping its children is to end.
func (r *jobRow) deferredEnding() ending {
	var e ending
	if err := json.Unmarshal([]byte(r.Ending), &e); err != nil {
		return ending{jobctx.Failed, jobctx.ReasonToolError,
			fmt.Sprintf("the record of its ending is damaged: %v", err)}
	}
	return e
}

// endsAtOnce reports whether a job has neither children to stop nor a finally to run.
func (r *jobRow) endsAtOnce() bool {
	return !r.HasChildren && (r.Cleanup != cleanupArmed || r.Fence == 0)
}

// deferEnd leaves a job that is to end live, if it has something to do first, and then appends the events.
func (t tx) deferEnd(row *jobRow, e *ending, events []jobctx.Event) (deferred bool, _ error) {
	if row.endsAtOnce() {
		return false, nil
	}
	if row.Cancel == jobctx.ReasonRevoked { // whatever its worker made of that
		*e = ending{State: jobctx.Cancelled, Reason: jobctx.ReasonRevoked}
	}
	left, err := t.stopChildren(row, e.Reason)
	if err != nil {
		return false, err
	}
	if left > 0 {
		row.Dispatch, row.Subqueue, row.Awaits, row.Ending = dispatched, "", awaitsChildren, e.encode()
		return true, t.move(row, jobctx.Waiting, append(events, jobctx.Event{
			Type: jobctx.JobParked, Reason: string(jobctx.ReasonChildren), Detail: "stopping its children first",
		})...)
	}
	if row.Cleanup != cleanupArmed || e.Reason == jobctx.ReasonRevoked || e.Reason == jobctx.ReasonWorkspaceLost {
		return false, nil
	}
	row.Cleanup, row.Ending, row.Ran = cleanupDue, "", 0
	return true, t.requeue(row, 0, append(events, jobctx.Event{
		Type: jobctx.FinallyStart, State: e.State, Reason: string(e.Reason), Detail: e.Detail,
	})...)
}

// stopChildren stops the children of a job that ends for a reason, and returns how many have yet to end.
func (t tx) stopChildren(row *jobRow, why jobctx.Reason) (left int, _ error) {
	if !row.HasChildren {
		return 0, nil
	}
	if why != jobctx.ReasonRevoked {
		why = jobctx.ReasonCancelled
	}
	live, err := t.liveChildren(row.ID)
	if err == nil && len(live) > 0 {
		if err = t.stop(live, why, t.store.dialect.lock); err == nil {
			live, err = t.liveChildren(row.ID)
		}
	}
	return len(live), err
}

func (t tx) liveChildren(parent string) ([]string, error) {
	return raw[[]string](t.DB, "SELECT id FROM jobs WHERE parent = ? AND "+isLiveChild, parent)
}
