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
	Full bool `query:"full" doc:"Add jobs, without their plans and approvals."`
	Body []jobctx.JobID
}

type batchJob struct {
	ID     jobctx.JobID  `json:"id"`
	State  jobctx.State  `json:"state"`
	Reason jobctx.Reason `json:"reason,omitempty"`
	Detail string        `json:"detail,omitempty"`
}

// A batchAnswer has whole jobs only on request, because sending one takes as long as storing it.
type batchAnswer struct {
	Items []batchJob   `json:"items"`
	Next  string       `json:"next,omitempty" doc:"It is never set."`
	Jobs  []jobctx.Job `json:"jobs,omitempty"`
}

func answerBatch(jobs []jobctx.Job, full bool) batchAnswer {
	answer := batchAnswer{Items: make([]batchJob, len(jobs))}
	for i := range jobs {
		job := &jobs[i]
		answer.Items[i] = batchJob{job.ID, job.State, job.Reason, job.Detail}
		if i > 0 {
			job.Approval = nil
			job.Plan = jobctx.Plan{Work: jobctx.Work{Inputs: job.Plan.Inputs}}
		}
	}
	if full {
		answer.Jobs = jobs
	}
	return answer
}

func (a *API) triggerBatch(ctx context.Context, by service.Caller, in *batchRequest) (batchAnswer, error) {
	jobs, err := a.service.TriggerBatch(ctx, by, in.Name, in.Body)
	return answerBatch(jobs, in.Full), err
}

func (a *API) waitForBatch(ctx context.Context, by service.Caller, in *waitRequest) (batchAnswer, error) {
	ctx, cancel := a.untilClosing(ctx)
	defer cancel()
	jobs, err := a.service.Outcomes(ctx, by, in.Body)
	return answerBatch(jobs, in.Full), err
}
