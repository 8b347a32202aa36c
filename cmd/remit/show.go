package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/cmd/remit/internal/yamltext"
	"github.com/remit-run/remit/internal/review"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
)

// A shownJob is a job with why it is not moving.
type shownJob struct {
	jobctx.Job
	Obstacle string           `json:"obstacle,omitzero"`
	Ask      *jobctx.Approval `json:"ask,omitzero"`
}

func (a *app) showCommand() *cobra.Command {
	return a.jobCommand("show", "Show a job: its state, its calls and its stored context", func(ctx context.Context, s *scheduler.Scheduler, job jobctx.Job) (err error) {
		shown := shownJob{Job: job}
		if shown.Obstacle, err = review.Obstacle(ctx, a.store, s.Ping, job); err != nil {
			return err
		}
		events, err := a.store.Journal(ctx, job.ID)
		if err != nil {
			return err
		}
		if last := events[len(events)-1]; last.Type == jobctx.ApprovalRequested {
			ask, err := a.store.Approval(ctx, last.ApprovalID)
			if err != nil {
				return err
			}
			shown.Ask = &ask
		}
		if a.json {
			view.JSON(a.out, shown)
		} else {
			a.show(shown, events)
		}
		return nil
	})
}

func (a *app) show(j shownJob, events []jobctx.Event) {
	p := a.out
	p.Line(view.S("%s", j.Routine).In(view.Strong), view.S("  job %s", j.ID))
	p.Field("state", view.State(j.State, j.Reason))
	p.Field("why", view.S("%s", j.Detail))
	p.Field("stuck", view.S("%s", j.Obstacle).In(view.Bad))
	p.Field("trigger", view.S("%s", strings.TrimSuffix(fmt.Sprintf("%s of %s", j.Trigger, j.Plan.RetryOf), " of ")))
	if j.ScheduledAt != nil {
		p.Field("scheduled", view.S("%s", view.When(*j.ScheduledAt)))
	}
	p.Field("created", view.S("%s", view.When(j.CreatedAt)))
	if !j.EndedAt.IsZero() && !j.StartedAt.IsZero() {
		p.Field("ended", view.S("%s, after %s", view.When(j.EndedAt), took(j.Job)))
	}
	p.Field("queue", view.S("%s", j.Queue))
	p.Field("node", view.S("%s", j.Node))
	p.Field("worker", view.S("%s", j.Worker))
	if i := slices.IndexFunc(events, func(e jobctx.Event) bool { return e.Type == jobctx.JobStart }); i >= 0 {
		p.Field("workspace", view.S("%s", events[i].Workspace))
	}
	p.Vars("input", j.Plan.Inputs)
	p.Field("overrides", view.S("%s", view.Overrides(j.Plan.Overrides, j.CreatedAt)))
	if rows := callRows(events); len(rows) > 0 {
		p.Line()
		p.Table([]string{"CALL", "RESULT", "WHAT"}, rows)
	}
	p.Line()
	p.Block("", view.Normal, cmp.Or(yamltext.Approval(j.Approval), "no approval context: only tools that need no approval run"))
	if j.Ask != nil {
		p.Line()
		p.Ask(*j.Ask)
	}
}

// callRows gives each call's latest state.
func callRows(events []jobctx.Event) (rows [][]view.Span) {
	at := map[jobctx.Position]int{}
	for _, e := range events {
		state, ok := map[jobctx.EventType]view.Span{
			jobctx.CallStart:         view.S("started"),
			jobctx.CallEnd:           view.State(jobctx.Failed, jobctx.Reason(e.Reason)),
			jobctx.CallDenied:        view.S("denied (%s)", e.Layer).In(view.Bad),
			jobctx.StepSkipped:       view.S("skipped").In(view.Faint),
			jobctx.ApprovalRequested: view.S("asked").In(view.Warn),
			jobctx.ApprovalDecided:   view.S("%s", strings.TrimSuffix(string(e.Decision)+" by "+e.By, " by ")),
		}[e.Type]
		if !ok {
			continue
		}
		if _, seen := at[e.Call]; !seen {
			at[e.Call], rows = len(rows), append(rows, []view.Span{view.S("%s", e.Call), {}, view.S("%s", view.Title(e.Tool, e.Summary))})
		}
		if e.OK {
			state = view.State(jobctx.Succeeded, "")
		}
		rows[at[e.Call]][1] = state
	}
	return rows
}
