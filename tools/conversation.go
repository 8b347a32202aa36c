package tools

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/jobctx"
)

// NextMemo returns the kind of the memo that Once would replay, or "" once the call has caught up with its journal.
// A tool needs it for a memo that it writes only sometimes.
func (c *Call) NextMemo() string {
	c.turn.Lock()
	defer c.turn.Unlock()
	if !c.live() {
		return ""
	}
	if past := c.session.history(c.pos).Memos; c.memos < len(past) {
		return past[c.memos].Memo
	}
	return ""
}

// Park gives up the job's slot for a time. The tool, which must have SubTools, returns the error.
// It is then run again from its start, with its memos and its sub-calls' results replayed.
func (c *Call) Park(delay time.Duration) error {
	if !c.live() {
		return errClosed
	}
	return c.session.halt(&execution.Suspend{Reason: jobctx.ReasonBackoff, Delay: delay})
}

// Suspended reports whether an error, or the end of a call's context, only pauses the call, which will be run again.
func Suspended(ctx context.Context, err error) bool {
	_, paused := errors.AsType[*execution.Suspend](errors.Join(err, context.Cause(ctx)))
	return paused
}

// Deadline returns when the earliest timeout ends a call's context, or zero if none does.
func Deadline(ctx context.Context) time.Time { return execution.StopOf(ctx).Timeout }

// MayRead reports whether read_file could read a real path, which rules see as the subject, with no ask.
func (c *Call) MayRead(subject jobctx.Subject, path string) bool {
	if !c.live() {
		return false
	}
	read := *c.decision
	read.Tool = "read_file"
	read.params, _ = json.Marshal(object{"path": subject.Source}) // text always encodes
	read.intent = Intent{Requirement: jobctx.UnlessAutoApproved}
	return read.decide(read.layers, []jobctx.Subject{subject}).Action == jobctx.Allow &&
		c.session.outsidePath(&read, path, false) == nil
}

// Layers returns the layers that decide the gate's calls, and the scopes that they leave.
func (g Gate) Layers() ([]jobctx.Layer, jobctx.Scopes) {
	if g.enter() != nil {
		return nil, jobctx.Scopes{}
	}
	defer g.caller.turn.Unlock()
	s, caller := g.caller.session, g.caller.decision
	r := decision{
		layers: s.layers(s.claim.Now(), g.request(Request{}).bounds), secrets: caller.step.Secrets, exec: caller.exec,
	}
	return plainLayers(r.layers), r.scopes()
}

// ByModel reports whether a model chose the call.
func (c *Call) ByModel() bool { return c.decision.ByModel }
