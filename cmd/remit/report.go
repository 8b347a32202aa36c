package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/plain"
)

func (a *app) reportCommand() *cobra.Command {
	var since time.Duration
	cmd := &cobra.Command{
		Use:     "report",
		Short:   "Sum up what needs a person, what failed, what was missed and what went well",
		Example: "  remit report --since 3d",
		Args:    cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, _ []string) error {
			now := time.Now()
			r, err := a.client.Report(ctx, now.Add(-since))
			if err != nil || printedJSON(a, r) {
				return err
			}
			a.out.LineIn(view.Faint, "Since %s", view.When(r.Since))
			a.reportNeeds(r, now)
			a.reportTallies("Failed", view.Bad, r.Failed)
			a.reportTallies("Missed or skipped", view.Warn, r.Missed)
			a.reportTallies("Cancelled", view.Warn, r.Cancelled)
			a.reportTallies("Under way", view.Strong, r.Live)
			a.reportTallies("Went well", view.Good, wentWell(r))
			a.reportAgents(r.Agents)
			return nil
		}),
	}
	durationFlag(cmd, &since, "since", "24h", "how far to look back")
	return cmd
}

const maxReportedAsks = 20

func (a *app) reportNeeds(r client.Report, now time.Time) {
	if len(r.Asks)+len(r.Stopped)+len(r.Stalled)+len(r.Files) == 0 {
		a.out.Linef("Nothing needs a person.")
		return
	}
	a.out.LineIn(view.Warn, "Needs a person")
	for i, ask := range r.Asks {
		if i == maxReportedAsks {
			a.out.Linef("  and %s; `remit approvals` shows them", plain.Count(len(r.Asks)-i, "more ask"))
			break
		}
		a.out.Linef("  %s: ask %s, until %s: %s",
			ask.Routine, ask.ID, view.When(ask.ExpiresAt), view.Title(ask.Tool, ask.Summary))
	}
	for _, routine := range r.Stopped {
		a.out.Linef("  %s: %s", routine.Name, cmp.Or(routine.Problem, nextOf(routine, now).Text))
	}
	for _, file := range r.Files {
		a.out.Linef("  %s is not applied:", file.Path)
		a.out.Block("    ", view.Normal, file.Problem)
	}
	for _, stall := range r.Stalled {
		a.out.Linef("  %s: %s cannot start, the oldest %s: %s",
			stall.Routine, plain.Count(stall.Count, "job"), stall.Job, stall.Detail)
	}
}

func (a *app) reportTallies(title string, tone view.Tone, tallies []client.Tally) {
	if len(tallies) > 0 {
		a.out.LineIn(tone, "%s", title)
	}
	for _, t := range tallies {
		line := []view.Span{view.S("  %s: %d %s", t.Routine, t.Count, view.State(t.State, t.Reason).Text)}
		if t.Latest != "" {
			line = append(line, view.S(", latest %s", t.Latest).In(view.Faint))
		}
		a.out.Line(line...)
		a.out.Block("    ", view.Faint, t.Detail)
	}
}
