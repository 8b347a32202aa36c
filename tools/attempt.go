package tools

import (
	"context"
	"errors"
	"fmt"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/sandbox"
)

// attempt decides, journals and runs one attempt at a call. It is the only code
// that runs a tool. Without an error, the position's history then has a result.
func (s *session) attempt(ctx context.Context, pos jobctx.Position, req request) error {
	if err := s.proceed(ctx); err != nil {
		return err
	}
	h := s.history(pos)
	head := jobctx.Event{Call: pos, Tool: req.Tool}
	if req.values != nil {
		head = s.head(req.own)
	}
	head.Attempt = h.Failures + 1
	if h.Open && req.Tool == jobctx.RunTool {
		if started, err := s.collectChild(ctx, head); started || err != nil {
			return err
		}
	}
	r := s.judge(req, s.masker, s.claim.Now())
	if r.badValue != nil {
		head.Type, head.Reason = jobctx.CallEnd, string(jobctx.ReasonToolError)
		head.Error = clipped(s.masker.Param(r.placed(r.badValue).Error()), maxError)
		s.record(head)
		return nil
	}
	if h.Crashed && r.recovery() == Fails {
		head.Type, head.Reason = jobctx.CallEnd, string(jobctx.ReasonInterrupted)
		head.Error = "its worker stopped while it ran, so its outcome is unknown"
		head.Untrusted = s.fetchedUntrusted(r, r.scopes().Network) || // it may have reached any of them
			len(r.scopes().Sockets) > 0 && s.watchesCommands(r)
		s.record(head)
		return nil
	}
	resumed := h.Open && r.tool != nil &&
		(r.tool.subTools != nil || r.tool.parks || r.recovery() == Resumes && len(h.Memos) > 0)
	start, credentials := s.announce(head, r)
	start.Detail = req.own.Warning
	if r.verdict.Action == jobctx.Ask {
		if err := s.ask(ctx, r, &start, resumed); err != nil {
			return err
		}
	}
	if start.Action != jobctx.Allow {
		start.Type = jobctx.CallDenied
		start.Action = jobctx.Deny
		start.Uses = nil
		start.Tools = names(s.admitted(r.layers))
		s.record(start)
		return s.flush(ctx)
	}
	if r.touchesWorkspace() && !s.job.Plan.Portable &&
		(s.job.Plan.Workspace != "" || r.intent.Shell || len(r.intent.Writes) > 0) {
		s.claim.Lease.PinToMachine()
	}
	if !resumed {
		start.Reason, start.Subject, start.Remedy = "", "", ""
		if r.tool.parks {
			start.Time = s.claim.Now() // a wait counts from it
		}
		s.record(start)
	}
	if !r.tool.parks { // all that such a tool does is stored by the write that parks the job
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	c := &Call{session: s, decision: r, pos: pos, masker: s.masker.With(credentials...), approver: start.By}
	// What could be run again elsewhere must be over before the lease can be given away.
	c.guarded = r.tool.subTools == nil && r.tool.requirement != jobctx.Never && !r.tool.parks &&
		(req.values == nil || h.Failures < req.step.Retries || r.recovery() != Fails)
	if err := c.awaitLease(ctx); err != nil {
		return err
	}
	text, err := c.invoke(ctx)
	return c.conclude(ctx, head, text, err)
}

func (r *decision) recovery() Recovery {
	switch {
	case r.tool == nil:
		return Fails
	case r.intent.Repeatable ||
		r.intent.Requirement == jobctx.Never && r.tool.recovery == Fails && r.tool.subTools == nil:
		return Repeats
	}
	return r.tool.recovery
}

func (r *decision) touchesWorkspace() bool {
	return r.intent.Shell || len(r.intent.Reads)+len(r.intent.Writes) > 0
}

// conclude records how the call ended, unless it is to be entered again.
func (c *Call) conclude(ctx context.Context, end jobctx.Event, text string, err error) error {
	s, r := c.session, c.decision
	private := c.output().finish(text, &end)
	halt, _ := errors.AsType[execution.Halt](s.stopped(ctx))
	_, suspended := halt.(*execution.Suspend)
	if suspended && (r.tool.subTools != nil || err != nil && r.recovery() != Fails) {
		return halt
	}
	if halt != nil && r.tool.subTools != nil {
		err = halt // its calls were refused, whatever it made of that
	}
	end.Type, end.OK, end.Untrusted = jobctx.CallEnd, err == nil, r.tool.untrusted
	end.Uses = c.used()
	end.Untrusted = end.Untrusted || s.fetchedUntrusted(r, c.reached()) || c.usedSockets() && s.watchesCommands(r)
	c.removeStepTemp()
	if err != nil {
		reason := reasonOf(err)
		if _, late := errors.AsType[callTimeout](err); late {
			reason = jobctx.ReasonTimeout
		} else if ending, ok := errors.AsType[*execution.Ending](err); ok {
			reason = ending.Reason
		} else if _, ok := errors.AsType[*execution.Suspend](err); ok || errors.Is(err, sandbox.ErrLeaseExpired) {
			reason = jobctx.ReasonInterrupted
			err = fmt.Errorf("it was stopped half-way, so its outcome is unknown: %w", err)
		}
		end.Reason, end.Error = string(reason), clipped(c.masker.Param(c.withRefusals(err).Error()), maxError)
		end.ExitCode, c.effect = c.exitCode, execution.Effect{}
		if line := c.output().lastLine(); line != "" { // few would read that far in the log
			end.Error += "; its log was cut, and ends with: " + line
		}
	}
	s.recordWith(execution.Entry{Event: end, Private: private}, c.effect)
	// A step that can safely run again need not wait for its result to be durable: the job's next
	// write follows at once.
	if r.values == nil || r.recovery() != Repeats {
		if err := s.flush(s.claim.Recording); err != nil {
			return err
		}
	}
	if halt != nil && !end.OK {
		return halt
	}
	return nil
}
