package client

import (
	"context"
	"slices"

	"github.com/remit-run/remit/jobctx"
)

// maxWait is the most jobs that one request waits for. With few, most of a batch is read while its end still runs.
const maxWait = 1000

// A batch is what the server says of the jobs of one.
type batch struct {
	Items []struct {
		ID     jobctx.JobID
		State  jobctx.State
		Reason jobctx.Reason
		Detail string
	}
	// Jobs are sent only on request.
	Jobs []jobctx.Job
}

// job returns the one at an index.
func (b batch) job(i int, routine string) jobctx.Job {
	if i < len(b.Jobs) {
		return b.Jobs[i]
	}
	item := b.Items[i]
	return jobctx.Job{ID: item.ID, Routine: routine, State: item.State, Reason: item.Reason, Detail: item.Detail}
}

// TriggerBatch queues a job for each of up to 10,000 sets of inputs, all or none.
func (c *Client) TriggerBatch(ctx context.Context, routine string, inputs []jobctx.Vars) ([]jobctx.Job, error) {
	objects := make([]jobctx.Vars, len(inputs))
	for i := range inputs {
		objects[i] = inputs[i]
		if inputs[i] == nil {
			objects[i] = jobctx.Vars{} // null is no object
		}
	}
	answer, err := call[batch](ctx, c, post("routines", routine, "batch").flag("full", !c.Brief).sending(objects))
	jobs := make([]jobctx.Job, len(answer.Items))
	for i := range jobs {
		jobs[i] = answer.job(i, routine)
		own := jobs[i].Plan.Inputs // the server sends what they share only with the first
		jobs[i].Approval, jobs[i].Plan = jobs[0].Approval, jobs[0].Plan
		jobs[i].Plan.Inputs = own
	}
	return jobs, err
}

// Wait returns the jobs, which are those of one trigger or batch, once they have all ended.
func (c *Client) Wait(ctx context.Context, jobs ...jobctx.Job) ([]jobctx.Job, error) {
	ended := make([]jobctx.Job, 0, len(jobs))
	for some := range slices.Chunk(jobs, maxWait) {
		ids := make([]jobctx.JobID, len(some))
		for i := range some {
			ids[i] = some[i].ID
		}
		r := post("jobs", "wait").flag("full", !c.Brief).sending(ids)
		var answer batch
		for len(answer.Items) != len(some) {
			var err error
			if answer, err = patiently[batch](ctx, c, r, true, true); err != nil {
				return nil, err
			}
		}
		for i := range some {
			job := answer.job(i, some[i].Routine)
			job.Plan, job.Approval = some[i].Plan, some[i].Approval // the server leaves out what cannot have changed
			ended = append(ended, job)
		}
	}
	return ended, nil
}
