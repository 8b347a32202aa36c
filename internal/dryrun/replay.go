package dryrun

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// A Replayer decides recorded calls again, one job at a time.
type Replayer struct {
	resource.Replay
	checker *Checker
	req     resource.ReplayRequest
}

// Replayer returns one for a request. If that has a policy, the checker must have been made with it.
func (c *Checker) Replayer(req resource.ReplayRequest) *Replayer {
	return &Replayer{Replay: resource.Replay{Changed: []resource.ReplayedCall{}}, checker: c, req: req}
}

// A pastCall is what a journal says of the decision on one call.
type pastCall struct {
	decided   jobctx.Event // the latest event with a verdict
	ran       bool
	untrusted bool // the job had read content from outside by then
	reached   []string
	sockets   []string
}

func pastCalls(job jobctx.Job, events []jobctx.Event) (order []jobctx.Position, calls map[jobctx.Position]*pastCall) {
	calls = map[jobctx.Position]*pastCall{}
	untrusted := job.Plan.Untrusted
	for _, e := range events {
		if e.Action != "" && calls[e.Call] == nil {
			order, calls[e.Call] = append(order, e.Call), &pastCall{}
		}
		if c := calls[e.Call]; e.Action != "" {
			c.decided, c.untrusted, c.ran = e, untrusted, c.ran || e.Type == jobctx.CallStart
		} else if c != nil && e.Uses != nil {
			c.reached, c.sockets = append(c.reached, e.Uses.Network...), append(c.sockets, e.Uses.Sockets...)
		}
		untrusted = untrusted || e.Untrusted
	}
	return order, calls
}

// was returns what the rules said of the call, whatever a person then made of it.
func (c *pastCall) was() jobctx.Action {
	if c.decided.By != "" {
		return jobctx.Ask
	}
	return c.decided.Action
}

// Add decides the calls in one job's journal again.
func (r *Replayer) Add(ctx context.Context, recorded jobctx.Job, events []jobctx.Event) error {
	job, err := r.asOfNow(ctx, recorded)
	if err != nil {
		return err
	}
	r.Jobs++
	order, calls := pastCalls(recorded, events)
	for _, position := range order {
		past := calls[position]
		e := past.decided
		call, ok := recordedCall(job, recorded, position, calls)
		r.Calls++
		if !ok {
			r.Undecided++
			continue
		}
		now := r.checker.host.Redecide(ctx, job, call, time.Now())
		switch {
		case now.Rule == "unknown tool" && e.Rule != now.Rule:
			r.Undecided++
		case now.Action == past.was():
		case r.req.Policy == nil && e.Layer == jobctx.WorkerLayer && now.Action != jobctx.Deny &&
			past.was() != jobctx.Allow:
			// Some worker's policy restricted it, and that is not what is being changed.
		default:
			r.Changed = append(r.Changed, resource.ReplayedCall{
				Routine: job.Routine, Job: job.ID, Call: position, Tool: e.Tool, Summary: e.Summary,
				Was: past.was(), Now: now.Action, Ran: past.ran, Verdict: now,
			})
		}
	}
	return nil
}

// asOfNow returns a recorded job with the context that it would have after the change.
func (r *Replayer) asOfNow(ctx context.Context, recorded jobctx.Job) (jobctx.Job, error) {
	job := recorded
	job.ToolsVersion = execution.CurrentTools
	if r.req.Policy != nil {
		job.Plan.Policy = nil
	}
	if r.req.Routine == nil {
		return job, nil
	}
	fresh, err := r.checker.job(ctx, *r.req.Routine, nil)
	job.Approval, job.Plan.Overrides = fresh.Approval, fresh.Plan.Overrides
	job.Plan.Steps, job.Plan.Finally, job.Plan.Workspace = fresh.Plan.Steps, fresh.Plan.Finally, fresh.Plan.Workspace
	return job, err
}

func recordedCall(
	job, recorded jobctx.Job, position jobctx.Position, calls map[jobctx.Position]*pastCall,
) (_ execution.RecordedCall, ok bool) {
	past := calls[position]
	call := execution.RecordedCall{
		Tool: past.decided.Tool, Params: past.decided.Params, Reached: past.reached, Sockets: past.sockets,
	}
	for top := position; top.Parent() != ""; top = top.Parent() {
		if caller := calls[top.Parent()]; caller != nil {
			call.Callers = slices.Insert(call.Callers, 0, caller.decided.Tool)
			call.AfterUntrustedInput = past.untrusted
		}
	}
	call.Index = position.StepIndex()
	if call.Params == nil || recorded.Plan.StepAt(call.Index) == nil {
		return call, false
	}
	call.Step = sameStep(job.Plan.AllSteps(), recorded.Plan.AllSteps(), call.Index)
	call.Values = standIns(recorded, new(false))
	return call, true
}

// sameStep finds a recorded step among the present ones, so that its present limit counts: by its id,
// then by its text, then by its place. One that has gone keeps the limit that it had.
func sameStep(present, recorded []jobctx.Step, index int) *jobctx.Step {
	old := &recorded[index]
	sameID := func(s jobctx.Step) bool { return s.ID != "" && s.ID == old.ID }
	sameText := func(s jobctx.Step) bool { return s.Tool == old.Tool && bytes.Equal(s.With, old.With) }
	if i := slices.IndexFunc(present, sameID); i >= 0 {
		return &present[i]
	}
	if i := slices.IndexFunc(present, sameText); i >= 0 && (index >= len(present) || !sameText(present[index])) {
		return &present[i]
	}
	if index < len(present) && present[index].Tool == old.Tool {
		return &present[index]
	}
	return old
}
