package storage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// Retry stores a new job that carries on from a failed or cancelled one. It has
// the old job's plan, context, workspace and finished results, and none of its
// approvals. A job is retried once, so that its unfinished call never runs twice at once.
func (s *Store) Retry(ctx context.Context, id jobctx.JobID, carrier Carrier) (Receipt, error) {
	db := s.read.WithContext(ctx)
	old, err := loadJob(db, id, "")
	if err != nil {
		return Receipt{}, err
	}
	switch {
	case !old.State.Ended():
		return Receipt{}, refusal.Conflict(fmt.Sprintf("job %s is still %s; wait for it, or cancel it first", id, old.State))
	case old.State == jobctx.Succeeded || old.State == jobctx.Skipped:
		return Receipt{}, refusal.Conflict(fmt.Sprintf("job %s %s, so there is nothing to retry; trigger its routine for a new job", id, pastTense(old.State)))
	}
	job := jobctx.Job{Trigger: jobctx.ByRetry, Queue: old.Queue, Node: old.Node, Machine: old.Machine, ScheduledAt: old.head().ScheduledAt}
	sealed, err := unpack(old.Envelope, &job)
	if err == nil {
		err = s.reveal(&job.Plan.Work, sealed)
	}
	var stored []record
	var events []execution.Entry
	if err == nil {
		stored, err = records(db, old.ID, 0)
	}
	if err == nil {
		events, err = s.unseal(stored)
	}
	if err != nil {
		return Receipt{}, fmt.Errorf("retry job %s: %w", id, err)
	}
	job.Plan.RetryOf, job.Plan.Scratch = id, cmp.Or(job.Plan.Scratch, id)
	if old.Reason == jobctx.ReasonWorkspaceLost {
		job.Machine = ""
	}
	for _, e := range events {
		job.Plan.Untrusted = job.Plan.Untrusted || e.Untrusted
	}
	masker, err := s.masker(ctx)
	if err != nil {
		return Receipt{}, err
	}
	overlap, err := s.retryOverlap(ctx, old)
	if err != nil {
		return Receipt{}, err
	}
	sub, err := s.prepare(masker, []Draft{{Job: job, Key: "retry " + old.ID, Overlap: overlap, Alone: overlap != ""}}, carrier)
	if err != nil {
		return Receipt{}, err
	}
	err = s.transact(ctx, func(t tx) error {
		if err := t.refuseRevoked(old); err != nil {
			return err
		}
		if err := t.submit([]*submission{sub}); err != nil {
			return err
		}
		if r := sub.receipts[0]; r.Repeat {
			return refusal.Conflict(fmt.Sprintf("job %s was already retried as job %s; look at that one, or retry it", id, r.Job.ID))
		}
		return t.appendEntries(sub.rows[0].ID, inheritable(job.Plan.Steps, events))
	})
	if err != nil {
		return Receipt{}, err
	}
	return sub.receipts[0], nil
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
func (s *Store) retryOverlap(ctx context.Context, old *jobRow) (jobctx.Overlap, error) {
	overlap := old.Overlap
	routines, err := s.Routines(ctx, old.Routine)
	if len(routines) > 0 && old.Cause != jobctx.ByRun {
		overlap = routines[0].Overlap
	}
	if overlap == "" || overlap == jobctx.OverlapAllow {
		return "", err
	}
	return jobctx.OverlapQueue, err
}
