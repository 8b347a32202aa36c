package tools

import (
	"cmp"
	"context"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// Redecide decides a recorded call as if a job made it now.
func (h *host) Redecide(
	ctx context.Context, job jobctx.Job, call execution.RecordedCall, now time.Time,
) jobctx.Verdict {
	a, masker := h.authority(ctx, &job), h.maskerFor(nil)
	req := request{
		Request: Request{Tool: call.Tool, Params: call.Params},
		bounds:  stepBounds(call.Index, call.Step), step: call.Step, afterUntrustedInput: call.AfterUntrustedInput,
	}
	req.env, _ = fillEnv(nil, call.Step.Env, call.Values) // a value that is unknown has a stand-in
	for _, name := range call.Callers {
		if caller := a.tools.find(name); caller != nil && caller.subTools != nil {
			req.bounds = append(req.bounds, caller.bound())
		}
	}
	r := a.judge(req, masker, now)
	if r.verdict.Action == jobctx.Deny {
		return maskVerdict(masker, r.verdict)
	}

	// What follows was settled by templates or at run time, so the parameters alone do not show it.
	if len(call.Callers) == 0 {
		r.secrets = append(r.secrets, template.SecretsIn(call.Params)...)
	}
	if !r.intent.Shell || r.exec != jobctx.ExecHost {
		for _, entry := range call.Reached {
			r.intent.Hosts = append(r.intent.Hosts, parseEntry(entry))
		}
		for _, path := range call.Sockets {
			if miss := r.unconnectable(path); miss != nil {
				return maskVerdict(masker, *miss)
			}
		}
	}
	return maskVerdict(masker, *cmp.Or(a.outside(r), &r.verdict))
}
