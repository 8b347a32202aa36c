package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/hosting"
	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/sandbox"
)

// maxSummary bounds the copy of a call's main parameter in events.
const maxSummary = 2 << 10

// attempt decides, journals and runs one attempt at a call. It is the only code
// that runs a tool. Without an error, the position's history then has a result.
func (s *session) attempt(ctx context.Context, pos jobctx.Position, req request) error {
	if err := s.proceed(ctx); err != nil {
		return err
	}
	h := s.history(pos)
	r := s.judge(req, s.masker, s.claim.Store.Now())
	head := jobctx.Event{Call: pos, Tool: req.Tool, Attempt: h.failures + 1}
	if req.values != nil {
		head.Step = req.step.ID
	}
	if h.crashed && r.recovery() == Fails {
		head.Type, head.Reason = jobctx.CallEnd, string(jobctx.ReasonInterrupted)
		head.Error = "its worker stopped while it ran, so its outcome is unknown"
		s.record(head)
		return nil
	}
	resumed := h.open && r.tool != nil && (r.tool.subTools != nil || r.recovery() == Resumes && len(h.memos) > 0)
	start, credentials := s.announce(head, r)
	if r.verdict.Action == jobctx.Ask {
		if err := s.ask(ctx, r, &start, resumed); err != nil {
			return err
		}
	}
	if start.Action != jobctx.Allow {
		start.Type, start.Action, start.Uses, start.Tools = jobctx.CallDenied, jobctx.Deny, nil, names(s.admitted(r.layers))
		s.record(start)
		return s.flush(ctx)
	}
	if r.touchesWorkspace() && !s.job.Plan.Portable && (s.job.Plan.Workspace != "" || r.intent.Shell || len(r.intent.Writes) > 0) {
		s.claim.Lease.Tie()
	}
	if !resumed {
		start.Reason, start.Subject, start.Remedy = "", "", ""
		s.record(start)
	}
	if err := s.flush(ctx); err != nil {
		return err
	}
	c := &Call{session: s, ruling: r, pos: pos, masker: s.masker.With(credentials...)}
	// What could be run again elsewhere must be over before the lease can be given away.
	c.guarded = r.tool.subTools == nil && r.tool.requirement != jobctx.Never &&
		(req.values == nil || h.failures < req.step.Retries || r.recovery() != Fails)
	if err := c.awaitLease(ctx); err != nil {
		return err
	}
	text, err := c.invoke(ctx)
	return c.conclude(ctx, head, text, err)
}

func (r *ruling) recovery() Recovery {
	switch {
	case r.tool == nil:
		return Fails
	case r.intent.Repeatable || r.intent.Requirement == jobctx.Never && r.tool.recovery == Fails && r.tool.subTools == nil:
		return Repeats
	}
	return r.tool.recovery
}

func (r *ruling) touchesWorkspace() bool {
	return r.intent.Shell || len(r.intent.Reads)+len(r.intent.Writes) > 0
}

// announce returns a call's call_start, masked, and the credentials among its parameters.
func (s *session) announce(e jobctx.Event, r *ruling) (_ jobctx.Event, credentials []string) {
	v := maskVerdict(s.masker, r.verdict)
	e.Type, e.Summary = jobctx.CallStart, clipped(s.masker.Param(r.summary), maxSummary)
	e.Action, e.Layer, e.Rule, e.Requirement, e.Reason, e.Subject, e.Remedy = v.Action, v.Layer, v.Rule, v.Requirement, v.Reason, v.Subject, v.Remedy
	if r.values == nil {
		e.Digest = r.digest()
	}
	if e.Params, credentials = s.masker.JSON(r.params); len(e.Params) > maxResult && !s.job.Plan.Overrides.Verbose {
		e.Params = nil
	}
	if r.intent.Shell {
		for _, vars := range []jobctx.Vars{r.env, s.job.Plan.Inputs} {
			_, more := maskVars(s.masker, vars)
			credentials = append(credentials, more...)
		}
	}
	if v.Action != jobctx.Deny && v.Requirement != jobctx.Never {
		e.Uses = s.uses(r)
	}
	return e, credentials
}

func maskVerdict(m *mask.Masker, v jobctx.Verdict) jobctx.Verdict {
	v.Reason, v.Subject, v.Remedy = clipped(m.Param(v.Reason), maxSummary), m.Param(v.Subject), m.Param(v.Remedy)
	return v
}

func maskVars(m *mask.Masker, vars jobctx.Vars) (masked jobctx.Vars, credentials []string) {
	if len(vars) == 0 {
		return nil, nil
	}
	doc, _ := json.Marshal(vars) // strings always encode, and masking keeps them strings
	doc, credentials = m.JSON(doc)
	_ = json.Unmarshal(doc, &masked)
	return masked, credentials
}

// uses returns the least that a layer must grant for the call.
func (s *session) uses(r *ruling) *jobctx.Uses {
	u := &jobctx.Uses{Scopes: jobctx.Scopes{Secrets: r.secrets}}
	for _, subject := range r.intent.Subjects {
		if subject.Kind == jobctx.Free || subject.Kind == jobctx.Redirection {
			continue
		}
		rule := subject.Rule(r.Tool)
		if rule.Pattern = s.masker.Param(rule.Pattern); subject.Requirement == jobctx.Always {
			rule.Action = jobctx.Ask
		}
		u.Rules = append(u.Rules, rule)
	}
	if len(u.Rules) == 0 && len(r.intent.Subjects) > 0 {
		u.Rules = []jobctx.Rule{jobctx.Subject{}.Rule(r.Tool)}
	} else if len(u.Rules) == 0 {
		u.Rules = []jobctx.Rule{{Action: jobctx.Allow, Tool: r.Tool}}
	}
	if r.intent.Shell {
		if u.Exec = r.exec; r.exec == jobctx.ExecHost {
			return u
		}
	}
	beyond := func(paths []string) (out []string) {
		for _, path := range paths {
			if !fspath.Within(s.workspace, path) && !s.privateTemp(r, path) {
				out = append(out, s.masker.Text(path))
			}
		}
		return out
	}
	u.Read, u.Write = beyond(r.intent.Reads), beyond(r.intent.Writes)
	return u
}

// A callTimeout is the cause of a context that a call's own timeout ended.
type callTimeout time.Duration

func (t callTimeout) Error() string { return "it ran past its timeout of " + time.Duration(t).String() }

// awaitLease keeps a call from starting on a lease that may have gone since its start
// was journalled, as it has if the worker was frozen in between.
func (c *Call) awaitLease(ctx context.Context) error {
	for c.ruling.tool.requirement != jobctx.Never && time.Until(c.session.claim.Deadline()) < time.Second {
		select {
		case <-ctx.Done():
			return c.session.stopped(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// invoke runs the tool within its timeout and, if it is guarded, its lease.
func (c *Call) invoke(ctx context.Context) (text string, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := c.ruling
	timeout := r.tool.timeout
	if r.values != nil {
		timeout = cmp.Or(time.Duration(r.step.Timeout), timeout)
	}
	if timeout > 0 {
		defer time.AfterFunc(timeout, func() { cancel(callTimeout(timeout)) }).Stop()
	}
	if c.guarded {
		go watchLease(ctx, c.session.claim.Deadline, cancel)
	}
	defer func() {
		c.close()
		if p := recover(); p != nil {
			err = fmt.Errorf("the tool panicked: %v", p)
		} else if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	params, err := c.supply(ctx)
	if err != nil {
		return "", err
	}
	return r.tool.run(ctx, c, params)
}

func watchLease(ctx context.Context, deadline func() time.Time, cancel context.CancelCauseFunc) {
	for left := time.Until(deadline()); left > 0; left = time.Until(deadline()) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(left):
		}
	}
	cancel(sandbox.ErrLeaseExpired)
}

// supply gives the call its workspace and its secrets, and returns the parameters to run with.
func (c *Call) supply(ctx context.Context) (_ json.RawMessage, err error) {
	s, r := c.session, c.ruling
	c.secrets = make(map[string]string, len(r.secrets))
	for _, name := range r.secrets {
		value, supplied := s.host.policy.Secrets[name]
		if !supplied {
			if value, err = s.claim.Store.SecretValue(ctx, name); err != nil {
				return nil, err
			}
		}
		if c.secrets[name] = value; !s.masker.Holds(value) {
			s.masker, c.masker = s.masker.With(value), c.masker.With(value)
		}
	}
	if r.touchesWorkspace() || r.tool.subTools != nil {
		if err := s.settle(); err != nil {
			return nil, fmt.Errorf("make the scratch folder: %w", err)
		}
	}
	if !r.late {
		return r.params, nil
	}
	params, err := r.tool.fill(r.Params, r.values, func(name string) string { return c.secrets[name] })
	if err != nil {
		return nil, err
	}
	return r.tool.normalise(params)
}

// conclude records how the call ended, unless it is to be entered again.
func (c *Call) conclude(ctx context.Context, end jobctx.Event, text string, err error) error {
	s, r := c.session, c.ruling
	c.output().finish(text, &end)
	halt, _ := errors.AsType[*hosting.Halt](s.stopped(ctx))
	if halt != nil && !halt.State.Ended() && (r.tool.subTools != nil || err != nil && r.recovery() != Fails) {
		return halt
	}
	if halt != nil && r.tool.subTools != nil {
		err = halt // its calls were refused, whatever it made of that
	}
	end.Type, end.OK, end.Untrusted = jobctx.CallEnd, err == nil, r.tool.untrusted
	if hosts := c.reached(); len(hosts) > 0 {
		end.Uses = &jobctx.Uses{Scopes: jobctx.Scopes{Network: hosts}}
	}
	if err != nil {
		reason := reasonOf(err)
		if _, late := errors.AsType[callTimeout](err); late {
			reason = jobctx.ReasonTimeout
		} else if h, ok := errors.AsType[*hosting.Halt](err); ok && h.State.Ended() {
			reason = h.Reason
		} else if ok || errors.Is(err, sandbox.ErrLeaseExpired) {
			reason, err = jobctx.ReasonInterrupted, fmt.Errorf("it was stopped half-way, so its outcome is unknown: %w", err)
		}
		end.Reason, end.Error = string(reason), clipped(c.masker.Param(err.Error()), 4*maxSummary)
	}
	s.record(end)
	// A step that can safely run again need not wait for its result to be durable: the job's next write follows at once.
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
