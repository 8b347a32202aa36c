package client

import (
	"context"
	"slices"

	"github.com/remit-run/remit/jobctx"
)

// maxWait is the most jobs that one request waits for. With few, most of a batch is read while its end still runs.
const maxWait = 1000

// An outcome is the little that the server always says of a batch's job.
type outcome struct {
	ID     jobctx.JobID  `json:"id"`
	State  jobctx.State  `json:"state"`
	Reason jobctx.Reason `json:"reason"`
	Detail string        `json:"detail"`
}

// orBrief returns the whole jobs if the server sent them, and otherwise what their outcomes tell.
func orBrief(jobs []jobctx.Job, outcomes []outcome, routine string) []jobctx.Job {
	if len(jobs) > 0 {
		return jobs
	}
	jobs = make([]jobctx.Job, len(outcomes))
	for i, o := range outcomes {
		jobs[i] = jobctx.Job{ID: o.ID, Routine: routine, State: o.State, Reason: o.Reason, Detail: o.Detail}
	}
	return jobs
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
	answer, err := call[struct {
		Items []outcome
		Jobs  []jobctx.Job
	}](ctx, c, post("routines", routine, "batch").flag("full", !c.Brief).sending(objects))
	jobs := orBrief(answer.Jobs, answer.Items, routine)
	for i := range answer.Jobs {
		own := jobs[i].Plan.Inputs // the server sends what they share only with the first
		jobs[i].Approval, jobs[i].Plan = jobs[0].Approval, jobs[0].Plan
		jobs[i].Plan.Inputs = own
	}
	return jobs, err
}

type waitAnswer struct {
	Items    []jobctx.Job
	Outcomes []outcome
}

// Wait returns the jobs, which are those of one trigger or batch, once they have all ended.
func (c *Client) Wait(ctx context.Context, jobs ...jobctx.Job) ([]jobctx.Job, error) {
	ended := make([]jobctx.Job, 0, len(jobs))
	for some := range slices.Chunk(jobs, maxWait) {
		ids := make([]jobctx.JobID, len(some))
		for i := range some {
			ids[i] = some[i].ID
		}
		r := post("jobs", "wait").flag("brief", c.Brief).sending(ids)
		var answer waitAnswer
		for len(answer.Outcomes) != len(some) {
			var err error
			if answer, err = patiently[waitAnswer](ctx, c, r, true, true); err != nil {
				return nil, err
			}
		}
		for i, job := range orBrief(answer.Items, answer.Outcomes, some[0].Routine) {
			job.Plan, job.Approval = some[i].Plan, some[i].Approval // the server leaves out what cannot have changed
			ended = append(ended, job)
		}
	}
	return ended, nil
}
