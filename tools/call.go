package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/remit-run/remit/internal/binding"
	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/jobctx"
)

// errClosed reports the use of a Call or a Gate that no running call stands behind.
var errClosed = errors.New("the call has ended, or was never allowed")

// A Call is a running tool's view of its job. It is valid until the tool returns.
type Call struct {
	session  *session
	decision *decision
	pos      jobctx.Position
	masker   *mask.Masker
	secrets  map[string]string // values and placeholders, by name
	bound    []binding.Secret
	keys     []binding.Secret // for SSH
	guarded  bool
	approver string // who let it through, if a person did
	exitCode int    // of its latest command
	effect   execution.Effect

	turn   sync.Mutex // held for each sub-call and memo, so that their order is one that a replay repeats
	closed atomic.Bool
	calls  int
	memos  int

	mu      sync.Mutex
	out     *output
	hosts   []string // that the call has reached
	advice  []string
	traffic traffic
}

// live reports whether the gate let the call through, and its tool has yet to return.
func (c *Call) live() bool { return c.session != nil && !c.closed.Load() }

func (c *Call) close() {
	c.turn.Lock()
	defer c.turn.Unlock()
	c.closed.Store(true)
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
func (c *Call) Intent() Intent { return c.decision.intent }

// Model returns the routine's default model.
func (c *Call) Model() string { return c.session.job.Plan.Model }

// Mask hides secrets in text that is about to leave the machine.
func (c *Call) Mask(text string) string { return c.masker.Text(text) }

// SaveArtifact stores an archive with the job, where any machine can fetch it.
func (c *Call) SaveArtifact(ctx context.Context, archive []byte) error {
	if !c.live() {
		return errClosed
	}
	return c.session.claim.Journal.SaveArtifact(ctx, archive)
}

// A Memo is something that a tool notes in the journal in order to resume.
type Memo struct {
	// Data is JSON.
	Data json.RawMessage
	// Summary, if set, is shown to people.
	Summary string
	// Usage counts towards the job's budget.
	Usage jobctx.Usage
	// Sealed keeps Data out of the journal that people read. It is stored encrypted.
	Sealed bool
	// Logged says that the Summary has been written to the call's log already.
	Logged bool
	// Inherited is set by Once for a memo of the job that this one retries.
	Inherited bool
}

// Once returns the call's next memo from the journal or, if there is none yet,
// produces it and makes it durable. A resumed call thus sees the same memos in the
// same order. Produce must not use the Gate. Its error is returned and not recorded.
func (c *Call) Once(ctx context.Context, kind string, produce func() (Memo, error)) (Memo, error) {
	c.turn.Lock()
	defer c.turn.Unlock()
	if !c.live() {
		return Memo{}, errClosed
	}
	s := c.session
	if past := s.history(c.pos).Memos; c.memos < len(past) {
		e := *past[c.memos]
		private := s.private(past[c.memos])
		if e.Memo != kind {
			return Memo{}, fmt.Errorf("cannot resume: the journal has a %s where the tool now wants a %s", e.Memo, kind)
		}
		c.memos++
		if private != nil {
			e.Data = private
		}
		return Memo{Data: e.Data, Summary: e.Summary, Usage: e.Usage, Inherited: e.Inherited}, nil
	}
	err := s.stopped(ctx)
	if c.decision.tool.subTools != nil {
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
		Type: jobctx.CallMemo, Call: c.pos, Tool: c.decision.Tool, Memo: kind, Usage: memo.Usage,
		Summary: clipped(c.masker.Param(memo.Summary), maxResult), Logged: memo.Logged,
	}
	if memo.Logged {
		c.output().log() // so that the text stands before what follows from it
	}
	var private []byte
	e.Data, _ = c.masker.JSON(memo.Data)
	if !slices.Equal(e.Data, memo.Data) {
		private = memo.Data
	}
	if memo.Sealed || c.masker.HoldsJSON(e.Data) {
		e.Data, private = nil, memo.Data // no mask fits a secret in a key or a number
	}
	c.memos++
	s.recordMasked(e, private)
	return memo, s.flush(s.claim.Recording)
}
