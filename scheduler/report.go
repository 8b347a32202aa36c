package scheduler

import (
	"context"
	"slices"
	"time"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/store"
)

// A Report is the morning's summary.
type Report struct {
	Since time.Time `json:"since"`
	// Asks and Stopped need a person. The latter are routines that paused themselves, whose file is broken, or that are overdue.
	Asks    []store.Approval `json:"asks"`
	Stopped []store.Routine  `json:"stopped"`

	Failed    []store.Tally `json:"failed"`
	Missed    []store.Tally `json:"missed"`
	Cancelled []store.Tally `json:"cancelled"`
	Live      []store.Tally `json:"live"`
	Succeeded []store.Tally `json:"succeeded"`
}

// Overdue reports whether a routine should have fired a while before now, which means that no scheduler is running.
func Overdue(r store.Routine, now time.Time) bool {
	return !r.NextAt.IsZero() && now.Sub(r.NextAt) > outage
}

// Report sums up what needs a person now, and what has happened since a time.
func (s *Scheduler) Report(ctx context.Context, since time.Time) (r Report, err error) {
	none := []store.Tally{}
	r = Report{Since: since, Failed: none, Missed: none, Cancelled: none, Live: none, Succeeded: none}
	if r.Asks, err = s.store.Approvals(ctx); err != nil {
		return r, err
	}
	if r.Stopped, err = s.store.Routines(ctx); err != nil {
		return r, err
	}
	r.Stopped = slices.DeleteFunc(r.Stopped, func(routine store.Routine) bool {
		return routine.Paused != store.PausedFailing && routine.Problem == "" && !Overdue(routine, s.store.Now())
	})
	tallies, err := s.store.Tallies(ctx, since)
	for _, t := range tallies {
		switch t.State {
		case jobctx.Failed:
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
