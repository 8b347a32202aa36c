package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/wakeup"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/sandbox"
)

// A callTimeout is the cause of a context that a call's own timeout ended.
type callTimeout time.Duration

func (t callTimeout) Error() string { return "it ran past its timeout of " + time.Duration(t).String() }

// awaitLease keeps a call from starting on a lease that may have gone since its start
// was journalled, as it has if the worker was frozen in between.
func (c *Call) awaitLease(ctx context.Context) error {
	for c.decision.tool.requirement != jobctx.Never && time.Until(c.session.claim.Lease.Deadline()) < time.Second {
		if !wakeup.Sleep(ctx, 20*time.Millisecond) {
			return c.session.stopped(ctx)
		}
	}
	return nil
}

// invoke runs the tool within its timeout and, if it is guarded, its lease.
func (c *Call) invoke(ctx context.Context) (text string, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := c.decision
	timeout := r.tool.timeout
	if r.values != nil {
		timeout = cmp.Or(time.Duration(r.step.Timeout), timeout)
	}
	if own := r.intent.Timeout; own > 0 && (timeout <= 0 || own < timeout) {
		timeout = own
	}
	if timeout > 0 {
		ctx = execution.WithTimeout(ctx, timeout)
		defer time.AfterFunc(timeout, func() { cancel(callTimeout(timeout)) }).Stop()
	}
	if c.guarded {
		go watchLease(ctx, c.session.claim.Lease.Deadline, cancel)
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
		if !wakeup.Sleep(ctx, left) {
			return
		}
	}
	cancel(sandbox.ErrLeaseExpired)
}

// supply gives the call its workspace and its secrets, and returns the parameters to run with.
func (c *Call) supply(ctx context.Context) (_ json.RawMessage, err error) {
	s, r := c.session, c.decision
	if err := c.fetchSecrets(ctx); err != nil {
		return nil, err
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
