package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// Retry queues a new job that inherits a failed or cancelled one's finished
// results, workspace and stored context, but none of its approvals.
func (s *Scheduler) Retry(ctx context.Context, id jobctx.JobID) (jobctx.Job, error) {
	old, err := s.store.Job(ctx, id)
	if err != nil {
		return old, err
	}
	if old.State != jobctx.Failed && old.State != jobctx.Cancelled {
		return jobctx.Job{}, refusal.NothingToRetry(old.ID, old.State)
	}
	history, err := s.store.History(ctx, old.ID)
	if err != nil {
		return jobctx.Job{}, fmt.Errorf("retry job %s: %w", old.ID, err)
	}
	overlap, err := s.retryOverlap(ctx, history)
	if err != nil {
		return jobctx.Job{}, err
	}
	draft := storage.Draft{Job: retryOf(history), Overlap: overlap, Alone: overlap != ""}
	inherited := append(inheritable(draft.Job.Plan.Steps, history.Events), unfinishedTranscripts(history.Events)...)
	receipt, err := s.store.SubmitRetry(ctx, draft, inherited, s.carries)
	if err != nil {
		return jobctx.Job{}, err
	}
	return s.post(receipt)[0], nil
}

// retryOf returns the job that carries on from an old one.
func retryOf(history storage.History) jobctx.Job {
	old := history.Job
	job := jobctx.Job{
		Trigger: jobctx.ByRetry, Routine: old.Routine, Approval: old.Approval, Plan: old.Plan,
		Queue: old.Queue, Node: old.Node, Machine: old.Machine, ScheduledAt: old.ScheduledAt,
	}
	job.Plan.RetryOf = old.ID
	job.Plan.Scratch = cmp.Or(old.Plan.Scratch, old.ID)
	if old.Reason == jobctx.ReasonWorkspaceLost {
		job.Machine = ""
	}
	for _, e := range history.Events {
		job.Plan.Untrusted = job.Plan.Untrusted || e.Untrusted
	}
	return job
}

// inheritable returns the results that a retry keeps: those of the steps that succeeded, unless they
// depend on a step that runs again.
func inheritable(steps []jobctx.Step, events []execution.Entry) (results []execution.Entry) {
	succeeded := map[jobctx.Position]execution.Entry{}
	skipped := map[jobctx.Position]bool{}
	for _, e := range events {
		if e.Type == jobctx.CallEnd && e.OK {
			succeeded[e.Call] = e
		}
		if e.Type == jobctx.StepSkipped {
			skipped[e.Call] = true
		}
	}
	again := map[string]bool{} // the ids of the steps whose outcome may differ this time
	for i, step := range steps {
		position := jobctx.Position(strconv.Itoa(i + 1))
		result, ok := succeeded[position]
		switch {
		case slices.ContainsFunc(template.StepsUsedBy(step), func(id string) bool { return again[id] }):
			again[step.ID] = true
		case ok:
			result.Inherited, result.Logged = true, false
			results = append(results, result)
		case !skipped[position]:
			again[step.ID] = true
		}
	}
	return results
}

// retryOverlap returns the overlap of a job's retry, which waits its turn unless its routine allows overlap.
func (s *Scheduler) retryOverlap(ctx context.Context, old storage.History) (jobctx.Overlap, error) {
	overlap := old.Overlap
	routines, err := s.store.Routines(ctx, old.Job.Routine)
	if len(routines) > 0 && old.Job.Trigger != jobctx.ByRun {
		overlap = routines[0].Overlap
	}
	if overlap == "" || overlap == jobctx.OverlapAllow {
		return "", err
	}
	return jobctx.OverlapQueue, err
}
