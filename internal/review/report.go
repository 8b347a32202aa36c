// Package review answers people's questions from the record: what needs them this
// morning, why a job is not running, and what context a routine has really needed.
package review

import (
	"context"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// Summarise sums up what needs a person now, and what has happened since a time.
func Summarise(ctx context.Context, st *storage.Store, since time.Time) (r resource.Report, err error) {
	none := []resource.Tally{}
	r = resource.Report{Since: since, Failed: none, Missed: none, Cancelled: none, Live: none, Succeeded: none}
	if r.Asks, err = st.Approvals(ctx); err != nil {
		return r, err
	}
	if r.Stopped, err = st.Routines(ctx); err != nil {
		return r, err
	}
	r.Stopped = slices.DeleteFunc(r.Stopped, func(routine resource.Routine) bool {
		return routine.Paused != resource.PausedFailing && routine.Problem == "" && !routines.Overdue(routine, st.Now())
	})
	if r.Stalled, err = Stalls(ctx, st); err != nil {
		return r, err
	}
	if r.Files, err = st.FileProblems(ctx); err != nil {
		return r, err
	}
	tallies, err := st.Tallies(ctx, since)
	if err == nil {
		r.Agents, err = agentJobs(ctx, st, tallies, since)
	}
	for _, t := range tallies {
		switch t.State {
		case jobctx.Failed:
			latest, _ := st.Job(ctx, t.Latest) // it may just have been pruned
			t.Detail = latest.Detail
			r.Failed = append(r.Failed, t)
		case jobctx.Skipped:
			r.Missed = append(r.Missed, t)
		case jobctx.Cancelled:
			r.Cancelled = append(r.Cancelled, t)
		case jobctx.Succeeded:
			r.Succeeded = append(r.Succeeded, t)
		case jobctx.Queued, jobctx.Running, jobctx.Waiting:
			r.Live = append(r.Live, t)
		}
	}
	return r, err
}
