package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/review"
	"github.com/remit-run/remit/scheduler"
)

func (a *app) reportCommand() *cobra.Command {
	var since time.Duration
	cmd := &cobra.Command{
		Use:     "report",
		Short:   "Sum up what needs a person, what failed, what was missed and what went well",
		Example: "  remit report --since 3d",
		Args:    cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, s *scheduler.Scheduler, _ []string) error {
			now := a.store.Now()
			r, err := review.Summarise(ctx, a.store, now.Add(-since))
			if err != nil {
				return err
			}
			if a.json {
				view.JSON(a.out, r)
				return nil
			}
			a.out.Line(view.S("Since %s", view.When(r.Since)).In(view.Faint))
			a.reportNeeds(r, now)
			a.reportTallies("Failed", view.Bad, r.Failed, func(t resource.Tally) string {
				job, _ := a.store.Job(ctx, t.Latest) // it may just have been pruned
				return job.Detail
			})
			a.reportTallies("Missed or skipped", view.Warn, r.Missed, nil)
			a.reportTallies("Cancelled", view.Warn, r.Cancelled, nil)
			a.reportTallies("Under way", view.Strong, r.Live, nil)
			a.reportTallies("Went well", view.Good, r.Succeeded, nil)
			return nil
		}),
	}
	durationFlag(cmd, &since, "since", "24h", "how far to look back")
	return cmd
}

const maxReportedAsks = 20

func (a *app) reportNeeds(r resource.Report, now time.Time) {
	if len(r.Asks)+len(r.Stopped)+len(r.Stalled) == 0 {
		a.out.Linef("Nothing needs a person.")
		return
	}
	a.out.Line(view.S("Needs a person").In(view.Warn))
	for i, ask := range r.Asks {
		if i == maxReportedAsks {
			a.out.Linef("  and %s; `remit approvals` shows them", view.Count(len(r.Asks)-i, "more ask"))
			break
		}
		a.out.Linef("  %s: ask %s, until %s: %s", ask.Routine, ask.ID, view.When(ask.ExpiresAt), view.Title(ask.Tool, ask.Summary))
	}
	for _, routine := range r.Stopped {
		a.out.Linef("  %s: %s", routine.Name, cmp.Or(routine.Problem, nextOf(routine, now).Text))
	}
	for _, stall := range r.Stalled {
		a.out.Linef("  %s: %s cannot start, the oldest %s: %s", stall.Routine, view.Count(stall.Count, "job"), stall.Job, stall.Detail)
	}
}

func (a *app) reportTallies(title string, tone view.Tone, tallies []resource.Tally, detail func(resource.Tally) string) {
	if len(tallies) > 0 {
		a.out.Line(view.S("%s", title).In(tone))
	}
	for _, t := range tallies {
		a.out.Line(view.S("  %s: %d %s", t.Routine, t.Count, view.State(t.State, t.Reason).Text), view.S(", latest %s", t.Latest).In(view.Faint))
		if detail != nil {
			a.out.Block("    ", view.Faint, detail(t))
		}
	}
}
