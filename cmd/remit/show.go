package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/cmd/remit/internal/yamltext"
	"github.com/remit-run/remit/internal/describe"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
)

func (a *app) showCommand() *cobra.Command {
	const short = "Show a job: its state, its calls and its stored context"
	return a.jobCommand("show", short, func(ctx context.Context, id jobctx.JobID) error {
		status, err := a.client.Status(ctx, id)
		if err != nil || printedJSON(a, status) {
			return err
		}
		var timeline jobctx.Timeline
		var workspace string
		err = a.client.Events(ctx, status.ID, nil, func(e jobctx.Event) error {
			timeline.Add(&e)
			workspace = cmp.Or(workspace, e.Workspace)
			return nil
		})
		if err != nil {
			return err
		}
		children, err := a.client.Jobs(ctx, client.JobFilter{Parent: status.ID, Limit: maxShown + 1})
		if err == nil {
			a.show(status, workspace, timeline.Steps, children)
		}
		return err
	})
}

// maxShown bounds the children, and the items of one step that went well, that show lists.
const maxShown = 20

func (a *app) show(j client.JobStatus, workspace string, steps []*jobctx.CallRecord, children []jobctx.Job) {
	p := a.out
	p.Line(view.Text(j.Routine).In(view.Strong), view.S("  job %s", j.ID))
	p.Field("state", view.State(j.State, j.Reason))
	p.Field("why", view.Text(j.Detail))
	p.Field("stuck", view.Text(j.Obstacle).In(view.Bad))
	p.Field("waits for", view.Text(j.WaitsFor).In(view.Warn))
	p.Field("trigger", view.Text(trigger(j.Job)))
	for i, caller := range j.Plan.Callers() {
		if i == 0 {
			p.Field("parent", view.S("%s, call %s", caller, j.ParentCall))
		} else {
			p.Field("ancestor", view.S("%s", caller))
		}
	}
	p.Field("lock", view.Text(j.Plan.Lock))
	p.Field("by", view.Text(j.TriggeredBy))
	if j.CancelledBy != "" {
		p.Field("cancelled", view.S("by %s", j.CancelledBy))
	}
	if j.RetriedBy != "" {
		p.Field("retried", view.S("by %s", j.RetriedBy))
	}
	if j.ScheduledAt != nil {
		p.Field("scheduled", view.Time(*j.ScheduledAt))
	}
	p.Field("created", view.Time(j.CreatedAt))
	if !j.EndedAt.IsZero() && !j.StartedAt.IsZero() {
		p.Field("ended", view.S("%s, after %s", view.When(j.EndedAt), took(j.Job)))
	}
	p.Field("queue", view.Text(j.Queue))
	p.Field("node", view.Text(j.Node))
	p.Field("worker", view.Text(j.Worker))
	p.Field("workspace", view.Text(workspace))
	p.Vars("input", j.Plan.Inputs)
	p.Field("overrides", view.Text(view.Overrides(j.Plan.Overrides, j.CreatedAt)))
	showModelWork(p, j.ModelWork)
	if rows := callRows(steps); len(rows) > 0 {
		p.Line()
		p.Table([]string{"CALL", "RESULT", "WHAT"}, rows)
	}
	showChildren(p, j.ID, children)
	p.Line()
	p.Block("",
		view.Normal, cmp.Or(yamltext.Approval(j.Approval), "no approval context: only tools that need no approval run"))
	if j.Ask != nil {
		p.Line()
		p.Ask(*j.Ask)
	}
}

func trigger(j jobctx.Job) string {
	switch {
	case j.Trigger == jobctx.ByAfter:
		return fmt.Sprintf("after job %s", j.Plan.Follows)
	case j.Trigger == jobctx.ByRetry:
		return fmt.Sprintf("retry of %s", j.Plan.RetryOf)
	case j.Plan.RetryOf != "":
		return fmt.Sprintf("%s, carrying on from job %s", j.Trigger, j.Plan.RetryOf)
	}
	return string(j.Trigger)
}

func showChildren(p *view.Printer, parent jobctx.JobID, newestFirst []jobctx.Job) {
	if len(newestFirst) == 0 {
		return
	}
	var rows [][]view.Span
	for _, child := range slices.Backward(newestFirst[:min(len(newestFirst), maxShown)]) {
		rows = append(rows, []view.Span{
			view.Text(child.ID), view.Text(child.ParentCall), view.Text(child.Routine),
			view.State(child.State, child.Reason),
		})
	}
	p.Line()
	p.Table([]string{"CHILD", "CALL", "ROUTINE", "STATE"}, rows)
	if len(newestFirst) > maxShown {
		p.LineIn(view.Faint, "these are the newest; `remit jobs --parent %s` lists more", parent)
	}
}

// itemRows gives the items of a step in their order. Of many, it leaves out those that succeeded.
func itemRows(items []*jobctx.CallRecord) [][]view.Span {
	shown := slices.SortedFunc(slices.Values(items), func(a, b *jobctx.CallRecord) int {
		return a.Position.ItemNumber() - b.Position.ItemNumber()
	})
	if len(shown) > maxShown {
		shown = slices.DeleteFunc(shown, func(c *jobctx.CallRecord) bool { return c.Status == jobctx.StatusSucceeded })
	}
	rows := callRows(shown)
	if more := len(items) - len(shown); more > 0 {
		rows = append(rows, []view.Span{{}, view.State(jobctx.Succeeded, ""), view.Text(plain.Count(more, "item"))})
	}
	return rows
}

// callRows gives each call's latest state, followed by those of the calls that it made.
func callRows(calls []*jobctx.CallRecord) (rows [][]view.Span) {
	for _, c := range calls {
		what := view.Title(c.Tool, c.Summary)
		if c.ItemCount > 0 {
			what += " for " + plain.Count(c.ItemCount, "item")
		} else if c.Item != "" {
			what += " for " + view.Item(c.Item)
		}
		rows = append(rows, []view.Span{view.Text(c.Position), callState(c), view.Text(what)})
		rows = append(append(rows, itemRows(c.Items)...), callRows(c.Calls)...)
	}
	return rows
}

func callState(c *jobctx.CallRecord) view.Span {
	switch {
	case c.Status == jobctx.StatusRunning:
		return view.S("started")
	case c.Status == jobctx.StatusWaiting:
		return view.S("asked").In(view.Warn)
	case c.Status == jobctx.StatusSkipped:
		return view.S("skipped").In(view.Faint)
	case c.Status == jobctx.StatusSucceeded:
		return view.State(jobctx.Succeeded, "")
	case c.Status == jobctx.StatusFailed:
		return view.State(jobctx.Failed, jobctx.Reason(c.Result.Reason))
	case c.Result != nil && c.Result.Type == jobctx.CallDenied:
		return view.S("denied (%s)", c.Result.Layer).In(view.Bad)
	case len(c.Answers) > 0 && c.Status != jobctx.StatusStopped:
		last := c.Answers[len(c.Answers)-1]
		return view.Text(describe.Answer(last.Decision, last.By, ""))
	}
	return view.Text(c.Status)
}
