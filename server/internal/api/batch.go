package api

import (
	"context"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/service"
)

// A batch is one transaction, so its length is bounded for the sake of other writers.
type batchRequest struct {
	Name string        `path:"name"`
	Full bool          `query:"full" doc:"Add jobs. Only the first has the approval, and the plan but for its inputs, which all share."`
	Body []jobctx.Vars `minItems:"1" maxItems:"10000" nullable:"false" doc:"The inputs of each job."`
}

type waitRequest struct {
	Brief bool `query:"brief" doc:"Leave items empty."`
	Body  []jobctx.JobID
}

// An outcome is what most callers want of a batch's job. Sending the whole takes as long as storing it.
type outcome struct {
	ID     jobctx.JobID  `json:"id"`
	State  jobctx.State  `json:"state"`
	Reason jobctx.Reason `json:"reason,omitempty"`
	Detail string        `json:"detail,omitempty"`
}

func outcomes(jobs []jobctx.Job) []outcome {
	list := make([]outcome, len(jobs))
	for i, job := range jobs {
		list[i] = outcome{job.ID, job.State, job.Reason, job.Detail}
	}
	return list
}

type batchAnswer struct {
	Page[outcome]
	Jobs []jobctx.Job `json:"jobs,omitempty"`
}

func (a *API) triggerBatch(ctx context.Context, by service.Caller, in *batchRequest) (batchAnswer, error) {
	jobs, err := a.service.TriggerBatch(ctx, by, in.Name, in.Body)
	answer := batchAnswer{Page: whole(outcomes(jobs))}
	if in.Full {
		answer.Jobs = jobs
		for i := 1; i < len(jobs); i++ {
			jobs[i].Approval = nil
			jobs[i].Plan = jobctx.Plan{Work: jobctx.Work{Inputs: jobs[i].Plan.Inputs}}
		}
	}
	return answer, err
}

type waitAnswer struct {
	Page[jobctx.Job]
	Outcomes []outcome `json:"outcomes"`
}

func (a *API) waitForBatch(ctx context.Context, by service.Caller, in *waitRequest) (waitAnswer, error) {
	ctx, cancel := a.untilClosing(ctx)
	defer cancel()
	jobs, err := a.service.Outcomes(ctx, by, in.Body)
	ended := outcomes(jobs)
	if in.Brief {
		jobs = nil
	}
	return waitAnswer{whole(jobs), ended}, err
}
