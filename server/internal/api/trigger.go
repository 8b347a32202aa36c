package api

import (
	"cmp"
	"context"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/service"
)

func (a *API) triggerRoutes() {
	handle(a, service.Trigger, "trigger", "POST /routines/{name}/trigger", "Queue a job of a routine", a.trigger)
	handle(a, service.Trigger, "trigger-batch", "POST /routines/{name}/batch", "Queue a job for each set of inputs",
		a.triggerBatch, option{body: inputsBody})
	handle(a, service.Backfill, "backfill", "POST /routines/{name}/backfill", "Queue a job for each past slot",
		func(ctx context.Context, by service.Caller, in *backfillRequest) (resource.Backfill, error) {
			return a.service.Backfill(ctx, by, in.Name, in.Body)
		})
	handle(a, service.Submit, "submit-job", "POST /jobs", "Queue a job of a routine that is not stored",
		func(ctx context.Context, by service.Caller, in *submitRequest) (jobctx.Job, error) {
			r, err := a.parse(in.RawBody, in.Dir, "api")
			if err != nil {
				return jobctx.Job{}, err
			}
			return a.service.Submit(ctx, by, r, in.Key)
		}, option{body: rawBody})
}

type backfillRequest struct {
	Name string `path:"name"`
	Body resource.BackfillRequest
}

type triggerBody struct {
	Inputs    jobctx.Vars     `json:"inputs,omitempty"`
	Overrides settingMap      `json:"overrides,omitempty" doc:"verbose, node, exec: sandbox or a narrower autonomy, for this job alone."`
	Limit     *jobctx.Context `json:"limit,omitempty" doc:"A further layer for this job alone. It can only take away."`
}

type triggerRequest struct {
	Name string `path:"name"`
	Key  string `header:"Idempotency-Key" doc:"A second request with this key gets the first one's job."`
	Body *triggerBody
}

type triggeredJob struct {
	jobctx.Job
	Saved   *bool  `json:"saved,omitempty" doc:"Present, and false, if the job has overrides of its own."`
	Message string `json:"message,omitempty"`
}

func (a *API) trigger(ctx context.Context, by service.Caller, in *triggerRequest) (triggeredJob, error) {
	body := cmp.Or(in.Body, &triggerBody{})
	job, err := a.service.Trigger(ctx, by, in.Name, resource.Trigger{
		Inputs: body.Inputs, Key: in.Key, Limit: body.Limit, Overrides: body.Overrides.settings(),
	})
	if err != nil || len(body.Overrides) == 0 && body.Limit == nil {
		return triggeredJob{Job: job}, err
	}
	message := service.NotSaved
	if body.Limit != nil {
		message += " The limit only takes away: a tool, rule or scope in it grants nothing that the routine lacks."
	}
	if in.Key != "" {
		message += " If the Idempotency-Key was used before, this is the earlier job, unchanged."
	}
	return triggeredJob{Job: job, Saved: new(false), Message: message}, nil
}

type submitRequest struct {
	Key     string `header:"Idempotency-Key"`
	Dir     string `query:"dir" doc:"The folder that relative paths start at."`
	RawBody []byte `contentType:"application/yaml"`
}
