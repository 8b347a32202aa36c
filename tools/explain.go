package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// Explain decides a call as if a job made it, outside any step's limit. The parameters are not a template.
func (h *host) Explain(
	ctx context.Context, job jobctx.Job, tool jobctx.ToolName, params json.RawMessage, now time.Time,
) resource.Explanation {
	return h.authority(ctx, &job).explain(request{
		Request: Request{Tool: tool, Params: params}, step: &jobctx.Step{},
	}, now)
}

// ExplainStep decides the step of a job at an index.
func (h *host) ExplainStep(
	ctx context.Context, job jobctx.Job, index int, values execution.Values, now time.Time,
) resource.Explanation {
	a := h.authority(ctx, &job)
	e := a.explain(a.stepRequest(execution.StepCall{Index: index, Values: values}), now)
	if err := a.check(index); err != nil {
		e.Problem = err.Error()
	}
	return e
}

func (a *authority) stepRequest(call execution.StepCall) request {
	step := a.job.Plan.StepAt(call.Index)
	return request{
		Request: Request{Tool: step.Tool, Params: step.With},
		bounds:  stepBounds(call.Index, step), step: step, values: call.Values, own: call,
	}
}

func (a *authority) explain(req request, now time.Time) resource.Explanation {
	masker := a.host.maskerFor(nil)
	r := a.judge(req, masker, now)
	e := resource.Explanation{
		Verdict: maskVerdict(masker, r.verdict), Tool: req.Tool, Workspace: a.workspace,
		Summary: masker.Param(r.summary), Tools: names(a.admitted(r.layers)),
	}
	for _, call := range r.intent.Calls {
		if sub := a.judge(r.sub(call, 0), masker, now); e.Action != jobctx.Deny && sub.verdict.Action == jobctx.Deny {
			e.Verdict = maskVerdict(masker, sub.verdict)
			e.Reason = fmt.Sprintf("the %s call that it depends on is denied: %s", call.Tool, e.Reason)
		}
	}
	switch {
	case r.intent.Shell && r.exec == jobctx.ExecHost:
		e.Scopes = jobctx.Scopes{Secrets: r.secrets, Exec: r.exec, Resources: r.scopes().Resources}
	case r.intent.Shell || r.tool != nil && r.tool.subTools != nil:
		e.Scopes = r.scopes()
		e.Scopes.Read = slices.DeleteFunc(slices.Clone(e.Scopes.Read), e.Scopes.Writes)
	default:
		e.Scopes = jobctx.Scopes{Read: r.intent.Reads, Write: r.intent.Writes, Secrets: r.secrets}
		for _, address := range r.intent.Hosts {
			e.Scopes.Network = append(e.Scopes.Network, address.entry())
		}
	}
	return e
}

// check runs the tool's own check of a step.
func (a *authority) check(index int) (err error) {
	step := a.job.Plan.StepAt(index)
	t := a.tools.find(step.Tool)
	if t == nil {
		return nil
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the check of %s panicked: %v", step.Tool, p)
		}
	}()
	if t.check != nil {
		err = t.check(a.job.Plan.Work, step.With)
	}
	if t.needs != nil {
		for _, p := range t.needs(step.With) {
			_, lack := a.host.find(p)
			err = errors.Join(err, lack)
		}
	}
	return err
}
