package client

import (
	"context"

	"github.com/remit-run/remit/jobctx"
)

// Routines returns stored routines by name, with credentials masked.
func (c *Client) Routines(ctx context.Context, f RoutineFilter) ([]Routine, error) {
	return all[Routine](ctx, c, get("routines").with("name", f.Name).flag("newest", f.Newest))
}

// Routine returns one stored routine, with credentials masked.
func (c *Client) Routine(ctx context.Context, name string) (Routine, error) {
	return call[Routine](ctx, c, get("routines", name))
}

// Apply stores routines, all or none, and returns them as they are stored. Package config reads them from files.
func (c *Client) Apply(ctx context.Context, routines ...jobctx.Routine) ([]Routine, error) {
	return items[Routine](ctx, c, post("routines").sending(routines))
}

// Delete removes a routine and its grants. Its jobs stay.
func (c *Client) Delete(ctx context.Context, name string) error {
	return c.send(ctx, del("routines", name))
}

// Pause stops a routine's schedule and its webhook.
func (c *Client) Pause(ctx context.Context, name string) (Routine, error) {
	return call[Routine](ctx, c, post("routines", name, "pause"))
}

// Resume undoes a pause or a revocation.
func (c *Client) Resume(ctx context.Context, name string) (Routine, error) {
	return call[Routine](ctx, c, post("routines", name, "resume"))
}

// Revoke pauses a routine, drops its grants and stops its live jobs, whose number it returns.
func (c *Client) Revoke(ctx context.Context, name string) (stopped int, err error) {
	answer, err := call[struct{ Stopped int }](ctx, c, post("routines", name, "revoke"))
	return answer.Stopped, err
}

// SetOverrides saves overrides as `remit set` does, after removing all of the routine's earlier ones if reset is set.
func (c *Client) SetOverrides(
	ctx context.Context, name string, settings map[string]string, reset bool,
) (jobctx.Overrides, error) {
	r := put("routines", name, "overrides").flag("clear", reset).sending(settings)
	if reset && len(settings) == 0 {
		r = del("routines", name, "overrides")
	}
	answer, err := call[struct{ Overrides jobctx.Overrides }](ctx, c, r)
	return answer.Overrides, err
}

// Changes returns a routine's last hundred changes, newest first.
func (c *Client) Changes(ctx context.Context, name string) ([]Change, error) {
	return items[Change](ctx, c, get("routines", name, "changes"))
}

// State returns what a routine's jobs have remembered, by key.
func (c *Client) State(ctx context.Context, name string) ([]Remembered, error) {
	return items[Remembered](ctx, c, get("routines", name, "state"))
}

// Forget drops one of the values that a routine's jobs have remembered.
func (c *Client) Forget(ctx context.Context, name, key string) error {
	return c.send(ctx, del("routines", name, "state", key))
}

// Learn returns the smallest context that covers a routine's recorded calls.
func (c *Client) Learn(ctx context.Context, name string) (Lesson, error) {
	return call[Lesson](ctx, c, get("routines", name, "learn"))
}

// Check decides every step of a routine under the server's policy, and runs nothing.
// A routine with only a name stands for the stored one.
func (c *Client) Check(ctx context.Context, req CheckRequest) (Check, error) {
	return call[Check](ctx, c, post("check").sending(req))
}

// Explain decides one call of a routine under the server's policy, and does not run it.
func (c *Client) Explain(ctx context.Context, req ExplainRequest) (ExplainedCall, error) {
	return call[ExplainedCall](ctx, c, post("explain").sending(req))
}

// Replay decides recorded calls again under another routine or policy, and runs nothing.
func (c *Client) Replay(ctx context.Context, req ReplayRequest) (Replay, error) {
	return call[Replay](ctx, c, post("replay").sending(req))
}

// FileProblems returns the files of routines folders that have never been applied.
func (c *Client) FileProblems(ctx context.Context) ([]FileProblem, error) {
	return all[FileProblem](ctx, c, get("files"))
}
