package storage

import (
	"context"
	"fmt"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// Hold reserves an unfinished job and its descendants for a foreground worker, until that worker is gone.
func (s *Store) Hold(ctx context.Context, id jobctx.JobID, worker jobctx.WorkerID) error {
	w, err := s.Worker(ctx, worker)
	if err != nil {
		return err
	}
	return s.transactJob(ctx, id, func(t tx, row *jobRow) error {
		rivals, err := raw[int](t.DB, "SELECT COUNT(*) FROM workers WHERE id = ? AND "+s.isAlive(), row.Holder)
		if err != nil {
			return err
		}
		switch {
		case row.State.Ended():
			return fmt.Errorf("%w; `remit retry %s` makes a new one", refusal.AlreadyEnded(id, row.State), id)
		case row.Machine != "" && row.Machine != w.Machine:
			return refusal.Conflictf("job %s has files on another machine (worker %s); continue it there",
				id, row.Worker)
		case row.Node != "" && row.Node != w.Name:
			return refusal.Conflictf(
				"job %s is pinned to the worker %q; start that worker, or continue with --name", id, row.Node)
		case rivals > 0 && row.Holder != w.ID:
			return ErrHeld
		}
		return t.holdTree(row, w)
	})
}

// holdTree reserves a job, and those of its live descendants that the worker can run.
func (t tx) holdTree(row *jobRow, w resource.Worker) error {
	if (row.Machine == "" || row.Machine == w.Machine) && (row.Node == "" || row.Node == w.Name) {
		if err := t.setHolder(row, w.ID); err != nil {
			return err
		}
	}
	if !row.HasChildren {
		return nil
	}
	children, err := t.liveChildren(row.ID)
	for i := 0; err == nil && i < len(children); i++ {
		var child *jobRow
		if child, err = t.job(jobctx.JobID(children[i])); err == nil {
			err = t.holdTree(child, w)
		}
	}
	return err
}

// ErrHeld reports that another foreground worker has a job, or had it until a moment ago.
var ErrHeld = refusal.Conflictf("another `remit run` or `remit continue` has the job")

func (t tx) setHolder(row *jobRow, holder jobctx.WorkerID) error {
	row.Holder = holder
	if row.State == jobctx.Queued {
		row.Subqueue, row.Dispatch = row.subqueueFor(true), max(row.Dispatch, pending)
	}
	return t.Exec("UPDATE jobs SET holder = ?, lane = ?, hold = ? WHERE id = ?",
		holder, row.Subqueue, row.Dispatch, row.ID).Error
}
