package scheduler

import (
	"context"
	"fmt"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// Retry queues a new job that inherits a failed or cancelled one's finished
// results, workspace and stored context, but none of its approvals.
func (s *Scheduler) Retry(ctx context.Context, id jobctx.JobID) (jobctx.Job, error) {
	return s.RetryWithin(ctx, id, nil)
}

// RetryWithin is Retry for a job that may start only the routines that some patterns match, as with Request.Reach.
func (s *Scheduler) RetryWithin(ctx context.Context, id jobctx.JobID, reach []string) (jobctx.Job, error) {
	old, err := s.store.Job(ctx, id)
	if err != nil {
		return old, err
	}
	if old.State != jobctx.Failed && old.State != jobctx.Cancelled {
		return jobctx.Job{}, refusal.NothingToRetry(old.ID, old.State)
	}
	if callers := old.Plan.Callers(); len(callers) > 0 {
		return jobctx.Job{}, refusal.Conflictf("job %s is part of %s, which would not learn of its retry; "+
			"retry that job, and what has succeeded is kept", old.ID, callers[len(callers)-1])
	}
	history, err := s.store.History(ctx, old.ID)
	if err == nil {
		err = s.addUncollected(ctx, &history)
	}
	if err != nil {
		return jobctx.Job{}, fmt.Errorf("retry job %s: %w", old.ID, err)
	}
	overlap, err := s.retryOverlap(ctx, history)
	if err != nil {
		return jobctx.Job{}, err
	}
	draft := storage.Draft{Job: retryOf(history.Job), Overlap: overlap, Alone: overlap != ""}
	draft.Job.Plan.Confine(reach)
	inherited := routines.CarryOn(&draft.Job, history)
	receipt, err := s.store.SubmitRetry(ctx, draft, inherited, s.queue.Reaches)
	if err != nil {
		return jobctx.Job{}, err
	}
	return s.post(receipt)[0], nil
}

// retryOf returns a job with an old one's context, plan and slot.
func retryOf(old jobctx.Job) jobctx.Job {
	job := jobctx.Job{
		Trigger: jobctx.ByRetry, Routine: old.Routine, Approval: old.Approval, Plan: old.Plan,
		Queue: old.Queue, Node: old.Node, ScheduledAt: old.ScheduledAt,
	}
	if old.ScheduledAt == nil {
		job.Plan.TriggeredAt = old.Slot()
	}
	return job
}

// addUncollected completes a history with the children that succeeded after their parent last ran.
func (s *Scheduler) addUncollected(ctx context.Context, history *storage.History) error {
	var timeline jobctx.Timeline
	for i := range history.Events {
		timeline.Add(&history.Events[i].Event)
	}
	children, err := s.store.Children(ctx, history.Job.ID)
	if err != nil {
		return err
	}
	for _, call := range children.Calls() {
		record := timeline.Call(call)
		if !record.Open {
			continue
		}
		child, err := children.Latest(ctx, call)
		if err != nil {
			return err
		}
		if child.State == jobctx.Succeeded {
			end := child.Result()
			end.Step, end.Item = record.Step, record.Item
			history.Events = append(history.Events, end)
		}
	}
	return nil
}

// retryOverlap returns the overlap of a job's retry, which waits its turn unless its routine allows overlap.
func (s *Scheduler) retryOverlap(ctx context.Context, old storage.History) (jobctx.Overlap, error) {
	overlap := old.Overlap
	stored, err := s.store.Routines(ctx, old.Job.Routine)
	if len(stored) > 0 && old.Job.Trigger != jobctx.ByRun {
		overlap = stored[0].Overlap
	}
	return routines.InTurn(overlap), err
}
