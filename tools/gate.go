package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/jobctx"
)

// A Gate decides, journals and runs the calls that a tool makes. The zero value runs nothing.
type Gate struct{ caller *Call }

// Gate returns the gate for the call's own calls. It is narrower than the one that let this call through.
func (c *Call) Gate() Gate { return Gate{c} }

// maxDepth bounds how deep calls nest.
const maxDepth = 8

// sub places a call that the decision's tool makes at a depth.
func (r *decision) sub(call Request, depth int) request {
	limit := r.tool.bound()
	if limit.context == nil || depth >= maxDepth {
		limit.context = &jobctx.Context{
			Rules: []jobctx.Rule{{Action: jobctx.Deny, Tool: "*", Reason: string(r.Tool) + " may call no tools here"}},
		}
	}
	// What a model's call does in turn is the model's choice too.
	call.ByModel = call.ByModel || r.ByModel
	return request{Request: call, bounds: append(slices.Clip(r.bounds), limit), step: r.step, env: r.env}
}

func (g Gate) request(r Request) request {
	req, s := g.caller.decision.sub(r, strings.Count(string(g.caller.pos), ".")), g.caller.session
	s.mu.Lock()
	defer s.mu.Unlock()
	req.within = cmp.Or(g.caller.decision.within, g.caller.pos)
	req.afterUntrustedInput = req.ByModel && s.journal.Untrusted
	return req
}

// enter takes the caller's turn. Without an error, the caller must release it.
func (g Gate) enter() error {
	if g.caller == nil || g.caller.session == nil {
		return errClosed
	}
	g.caller.turn.Lock()
	if !g.caller.live() {
		g.caller.turn.Unlock()
		return errClosed
	}
	return nil
}

// Call runs a tool if the worker, the job, the step and every enclosing tool allow
// it. A denial or a failure is a Result, whose output is masked. An error means
// that the job is stopping, to wait for a person for one: the caller should return it.
func (g Gate) Call(ctx context.Context, r Request) (Result, error) {
	if err := g.enter(); err != nil {
		return Result{}, err
	}
	c, s := g.caller, g.caller.session
	defer c.turn.Unlock()
	c.calls++
	pos := jobctx.Position(fmt.Sprintf("%s.%d", c.pos, s.history(c.pos).Base+c.calls))
	h := s.history(pos)
	if h.Digest != "" && h.Digest != r.digest() {
		detail := fmt.Sprintf("cannot resume: %s now makes another call at %s than the journal has",
			c.decision.Tool, pos)
		return Result{}, s.halt(execution.Fail(jobctx.ReasonToolError, detail))
	}
	if h.Result == nil {
		if err := s.attempt(ctx, pos, g.request(r)); err != nil {
			return Result{}, err
		}
	}
	return outcome(s.history(pos).Result), nil
}

// Explain returns the verdict that Call would reach, and neither runs nor records anything.
func (g Gate) Explain(r Request) jobctx.Verdict {
	if g.enter() != nil {
		return jobctx.Verdict{Action: jobctx.Deny, Reason: errClosed.Error()}
	}
	defer g.caller.turn.Unlock()
	s := g.caller.session
	return maskVerdict(s.masker, s.judge(g.request(r), s.masker, s.claim.Now()).verdict)
}

// Tools describes the tools of which some call could get through the gate.
func (g Gate) Tools() []Info {
	if g.enter() != nil {
		return nil
	}
	defer g.caller.turn.Unlock()
	s := g.caller.session
	return infos(s.admitted(s.layers(s.claim.Now(), g.request(Request{}).bounds)))
}

func infos(tools toolbox) []Info {
	out := make([]Info, len(tools))
	for i, t := range tools {
		out[i] = t.info
	}
	return out
}
