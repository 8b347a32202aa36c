package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/remit-run/remit/internal/hosting"
	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/jobctx"
)

// errClosed reports the use of a Call or a Gate that no running call stands behind.
var errClosed = errors.New("the call has ended, or was never allowed")

// A Call is a running tool's view of its job. It is valid until the tool returns.
type Call struct {
	session *session
	ruling  *ruling
	pos     jobctx.Position
	masker  *mask.Masker
	secrets map[string]string
	guarded bool

	turn   sync.Mutex // held for each sub-call and memo, so that their order is one that a replay repeats
	closed bool
	calls  int
	memos  int

	mu     sync.Mutex
	out    *output
	hosts  []string // that the call has reached
	advice []string
}

func (c *Call) close() {
	c.turn.Lock()
	defer c.turn.Unlock()
	c.closed = true
}

func (c *Call) output() *output {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out == nil {
		c.out = newOutput(c)
	}
	return c.out
}

// Write adds to the call's log, which people can follow as it grows. Secrets are masked, also across writes.
func (c *Call) Write(p []byte) (int, error) { return c.output().Write(p) }

// Workspace returns the real path of the job's workspace.
func (c *Call) Workspace() string { return c.session.workspace }

// Intent returns what the gate allowed.
func (c *Call) Intent() Intent { return c.ruling.intent }

// Model returns the routine's default model.
func (c *Call) Model() string { return c.session.job.Plan.Model }

// Budget returns the job's budget, and what all its memos have used so far, before any restart too.
func (c *Call) Budget() (jobctx.Budget, jobctx.Usage) {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	return c.session.job.Plan.Budget, c.session.ledger.usage
}

// Mask hides secrets in text that is about to leave the machine.
func (c *Call) Mask(text string) string { return c.masker.Text(text) }

// SaveArtifact stores an archive with the job, where any machine can fetch it.
func (c *Call) SaveArtifact(ctx context.Context, archive []byte) error {
	return c.session.claim.Lease.SaveArtifact(ctx, archive)
}

// A Memo is something that a tool notes in the journal in order to resume.
type Memo struct {
	// Data is JSON.
	Data json.RawMessage
	// Summary, if set, is shown to people.
	Summary string
	// Usage counts towards the job's budget.
	Usage jobctx.Usage
}

// Once returns the call's next memo from the journal or, if there is none yet,
// produces it and makes it durable. A resumed call thus sees the same memos in the
// same order. Produce must not use the Gate. Its error is returned and not recorded.
func (c *Call) Once(ctx context.Context, kind string, produce func() (Memo, error)) (Memo, error) {
	c.turn.Lock()
	defer c.turn.Unlock()
	if c.session == nil || c.closed {
		return Memo{}, errClosed
	}
	s := c.session
	if past := s.history(c.pos).memos; c.memos < len(past) {
		e := past[c.memos]
		if e.Memo != kind {
			return Memo{}, fmt.Errorf("cannot resume: the journal has a %s where the tool now wants a %s", e.Memo, kind)
		}
		c.memos++
		if e.Private != nil {
			e.Data = e.Private
		}
		return Memo{e.Data, e.Summary, e.Usage}, nil
	}
	err := s.stopped(ctx)
	if c.ruling.tool.subTools != nil {
		err = s.proceed(ctx) // between its turns, a long call can be handed back
	}
	if err != nil {
		return Memo{}, err
	}
	memo, err := produce()
	if err != nil {
		return Memo{}, err
	}
	if memo.Data, err = json.Marshal(memo.Data); err != nil { // the compact form, as a replay returns it
		return Memo{}, fmt.Errorf("record a %s: %w", kind, err)
	}
	e := jobctx.Event{
		Type: jobctx.CallMemo, Call: c.pos, Tool: c.ruling.Tool, Memo: kind, Usage: memo.Usage,
		Summary: clipped(c.masker.Param(memo.Summary), maxResult),
	}
	if e.Data, _ = c.masker.JSON(memo.Data); !slices.Equal(e.Data, memo.Data) {
		e.Private = memo.Data
	}
	if c.masker.HoldsJSON(e.Data) {
		e.Data, e.Private = nil, memo.Data // in a key or a number, where no mask fits
	}
	c.memos++
	s.record(e)
	return memo, s.flush(s.claim.Recording)
}

// Gate returns the gate for the call's own calls. It is narrower than the one that let this call through.
func (c *Call) Gate() Gate { return Gate{c} }

// A Gate decides, journals and runs the calls that a tool makes. The zero value runs nothing.
type Gate struct{ caller *Call }

// maxDepth bounds how deep calls nest.
const maxDepth = 8

// sub places a call that the ruling's tool makes at a depth.
func (r *ruling) sub(call Request, depth int) request {
	limit := r.tool.bound()
	if limit.context == nil || depth >= maxDepth {
		limit.context = &jobctx.Context{Rules: []jobctx.Rule{{Action: jobctx.Deny, Tool: "*", Reason: string(r.Tool) + " may call no tools here"}}}
	}
	// What a model's call does in turn is the model's choice too.
	call.ByModel = call.ByModel || r.ByModel
	return request{Request: call, bounds: append(slices.Clip(r.bounds), limit), step: r.step, env: r.env}
}

func (g Gate) request(r Request) request {
	req, s := g.caller.ruling.sub(r, strings.Count(string(g.caller.pos), ".")), g.caller.session
	s.mu.Lock()
	defer s.mu.Unlock()
	req.swayed = req.ByModel && s.ledger.untrusted
	return req
}

// enter takes the caller's turn. Without an error, the caller must release it.
func (g Gate) enter() error {
	if g.caller == nil || g.caller.session == nil {
		return errClosed
	}
	g.caller.turn.Lock()
	if g.caller.closed {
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
	pos := jobctx.Position(fmt.Sprintf("%s.%d", c.pos, s.history(c.pos).base+c.calls))
	h := s.history(pos)
	if h.digest != "" && h.digest != r.digest() {
		return Result{}, s.halt(&hosting.Halt{
			State: jobctx.Failed, Reason: jobctx.ReasonToolError,
			Detail: fmt.Sprintf("cannot resume: %s now makes another call at %s than the journal has", c.ruling.Tool, pos),
		})
	}
	if h.result == nil {
		if err := s.attempt(ctx, pos, g.request(r)); err != nil {
			return Result{}, err
		}
	}
	return outcome(s.history(pos).result), nil
}

// Explain returns the verdict that Call would reach, and neither runs nor records anything.
func (g Gate) Explain(r Request) jobctx.Verdict {
	if g.enter() != nil {
		return jobctx.Verdict{Action: jobctx.Deny, Reason: errClosed.Error()}
	}
	defer g.caller.turn.Unlock()
	s := g.caller.session
	return maskVerdict(s.masker, s.judge(g.request(r), s.masker, s.claim.Store.Now()).verdict)
}

// Tools describes the tools of which some call could get through the gate.
func (g Gate) Tools() []Info {
	if g.enter() != nil {
		return nil
	}
	defer g.caller.turn.Unlock()
	s := g.caller.session
	return infos(s.admitted(s.layers(s.claim.Store.Now(), g.request(Request{}).bounds)))
}
