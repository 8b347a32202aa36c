package tools

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

type runParams struct {
	Routine string      `json:"routine" jsonschema:"The name of a stored routine."`
	Inputs  jobctx.Vars `json:"inputs,omitempty" jsonschema:"Values for the routine's inputs, by name."`
}

var runRoutine = Definition[runParams]{
	Name: jobctx.RunTool, Main: "routine", Timeout: JobTimeout, Recovery: Resumes,
	Description: "Starts a job of a stored routine, waits for it to end, and returns its last output. " +
		"It may do only what both that routine and this job may.",
	Run: startChild,
}

// startChild halts the job with a child to store. The write that parks the job stores it, or neither happens.
func startChild(ctx context.Context, c *Call, p runParams) (string, error) {
	s, r := c.session, c.decision
	self := handDown(s.job, c.pos.Step(), r.bounds)
	s.mu.Lock()
	untrusted := s.journal.Untrusted
	self.Used = s.journal.Usage
	s.mu.Unlock()
	req := execution.ChildRequest{
		Routine: p.Routine, Inputs: p.Inputs, Call: c.pos, Attempt: s.history(c.pos).Attempt,
		Ancestors: slices.Concat([]jobctx.Ancestor{self}, s.job.Plan.Ancestors),
		Untrusted: untrusted, KeepOutput: r.own.Keep,
	}
	if r.values != nil {
		req.Timeout = time.Duration(r.step.Timeout)
	}
	child, err := s.claim.Children.Prepare(ctx, req)
	switch {
	case refusal.Is(err):
		return "", r.placed(err)
	case err != nil:
		return "", s.cutOff(ctx, err)
	}
	return "", s.halt(&execution.Suspend{Reason: jobctx.ReasonChildren, Start: []*execution.NewChild{child}})
}

// collectChild ends an open call with the result of the child that it started, or halts to wait for that.
// The call is not decided again: what it asked for has happened.
func (s *session) collectChild(ctx context.Context, head jobctx.Event) (started bool, _ error) {
	child, err := s.claim.Children.Find(ctx, head.Call, head.Attempt)
	switch {
	case refusal.Is(err):
		return false, s.halt(execution.Fail(jobctx.ReasonToolError, err.Error()))
	case err != nil:
		return false, s.cutOff(ctx, err)
	case child == nil:
		return false, nil
	case !child.State.Ended():
		return true, s.halt(&execution.Suspend{Reason: jobctx.ReasonChildren})
	}
	end := child.Result()
	end.Step, end.Item = head.Step, head.Item
	// This worker may know secrets that the child's did not.
	masked := s.masker.Text(end.Output)
	if end.Private == nil && masked != end.Output {
		end.Private = []byte(clipped(end.Output, maxResult))
	}
	if head.Call.Parent() != "" { // only the routine's own text is given what masking removed
		end.Private, end.Kept = nil, false
	}
	end.Output, end.Error = clipped(masked, maxResult), clipped(s.masker.Text(end.Error), maxError)
	s.recordMasked(end.Event, end.Private)
	return true, nil
}

// routineStartedBy returns the stored routine that a call would start, or nil.
func (s *session) routineStartedBy(ctx context.Context, r *decision) (*jobctx.Routine, error) {
	if r.Tool != jobctx.RunTool || !r.tool.parks {
		return nil, nil
	}
	routine, err := s.claim.Children.Routine(ctx, r.summary)
	if errors.Is(err, refusal.ErrNotFound) {
		return &jobctx.Routine{}, nil // if it is stored later, the ask is made again
	}
	return &routine, err
}
