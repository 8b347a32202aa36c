package client

import (
	"context"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// Trigger queues a job of a stored routine. The job is durable when it returns.
func (c *Client) Trigger(ctx context.Context, routine string, t Trigger) (jobctx.Job, error) {
	r := post("routines", routine, "trigger").sending(struct {
		Inputs    jobctx.Vars       `json:"inputs,omitempty"`
		Overrides map[string]string `json:"overrides,omitempty"`
		Limit     *jobctx.Context   `json:"limit,omitempty"`
	}{t.Inputs, t.Overrides, t.Limit})
	r.key = t.Key
	return call[jobctx.Job](ctx, c, r)
}

// Backfill queues a job for each past slot of some days that has neither succeeded nor is under way.
func (c *Client) Backfill(ctx context.Context, routine string, days BackfillRequest) (Backfill, error) {
	return call[Backfill](ctx, c, post("routines", routine, "backfill").sending(days))
}

// Jobs returns jobs, newest first.
func (c *Client) Jobs(ctx context.Context, f JobFilter) ([]jobctx.Job, error) {
	r := get("jobs").with("routine", f.Routine).with("state", string(f.State)).with("before", string(f.Before))
	return upTo[jobctx.Job](ctx, c, r.with("parent", string(f.Parent)), f.Limit)
}

// Job returns the job whose id is, starts with or ends with id.
func (c *Client) Job(ctx context.Context, id jobctx.JobID) (jobctx.Job, error) {
	return call[jobctx.Job](ctx, c, get("jobs", string(id)))
}

// Status returns a job with why it is not moving.
func (c *Client) Status(ctx context.Context, id jobctx.JobID) (JobStatus, error) {
	return call[JobStatus](ctx, c, get("jobs", string(id), "status"))
}

// Cancel ends a queued or waiting job, and has a running one stopped. It returns the job as it then is.
func (c *Client) Cancel(ctx context.Context, id jobctx.JobID) (jobctx.Job, error) {
	return call[jobctx.Job](ctx, c, post("jobs", string(id), "cancel"))
}

// Retry queues a new job that carries on from a failed or cancelled one.
func (c *Client) Retry(ctx context.Context, id jobctx.JobID) (jobctx.Job, error) {
	return call[jobctx.Job](ctx, c, post("jobs", string(id), "retry"))
}

// Artifact returns what a job built, as a gzipped tar archive.
func (c *Client) Artifact(ctx context.Context, id jobctx.JobID) ([]byte, error) {
	return c.do(ctx, get("jobs", string(id), "artifact"))
}

// Report sums up what needs a person now, and what has happened since a time.
func (c *Client) Report(ctx context.Context, since time.Time) (Report, error) {
	return call[Report](ctx, c, get("report").with("since", since.UTC().Format(time.RFC3339Nano)))
}
