package api

import (
	"cmp"
	"context"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/review"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/server/internal/cursor"
	"github.com/remit-run/remit/server/internal/desk"
)

type oneJob struct {
	ID jobctx.JobID `path:"id" doc:"The id, or any unique prefix or suffix of it."`
}

func (a *API) jobRoutes() {
	d := a.desk
	byID := func(rt route, run func(context.Context, jobctx.JobID) (jobctx.Job, error)) {
		handle(a, rt, func(ctx context.Context, _ routines.Caller, in *oneJob) (*answer[jobctx.Job], error) {
			return ok(run(ctx, in.ID))
		})
	}
	handle(a, route{id: "list-jobs", pattern: "GET /jobs", scope: resource.ScopeRead, summary: "List jobs, newest first"}, a.jobs)
	byID(route{id: "get-job", pattern: "GET /jobs/{id}", scope: resource.ScopeRead, summary: "Show a job"}, d.Store.Job)
	byID(route{id: "cancel-job", pattern: "POST /jobs/{id}/cancel", scope: resource.ScopeWrite, summary: "Cancel a job"}, d.Cancel)
	byID(route{id: "retry-job", pattern: "POST /jobs/{id}/retry", scope: resource.ScopeWrite, summary: "Carry on from a failed or cancelled job, in a new one"}, d.Retry)
	handle(a, route{id: "trigger", pattern: "POST /routines/{name}/trigger", scope: resource.ScopeWrite, summary: "Queue a job of a routine"}, a.trigger)
	handle(a, route{id: "trigger-batch", pattern: "POST /routines/{name}/batch", scope: resource.ScopeWrite, batch: true, summary: "Queue a job for each set of inputs, all or none"},
		func(ctx context.Context, _ routines.Caller, in *batchRequest) (*answer[page[batchJob]], error) {
			jobs, err := d.TriggerBatch(ctx, in.Name, in.Body)
			items := make([]batchJob, len(jobs))
			for i, job := range jobs {
				items[i] = batchJob{job.ID, job.State}
			}
			return ok(page[batchJob]{Items: items}, err)
		})
	handle(a, route{id: "submit-job", pattern: "POST /jobs", scope: resource.ScopeAdmin, file: true, summary: "Queue a job of a routine that is not stored"},
		func(ctx context.Context, _ routines.Caller, in *submitRequest) (*answer[jobctx.Job], error) {
			r, err := a.parse(in.RawBody, in.Dir, "api")
			if err != nil {
				return nil, err
			}
			return ok(d.Submit(ctx, r, scheduler.Request{Key: in.Key}))
		})
	handle(a, route{id: "get-artifact", pattern: "GET /jobs/{id}/artifact", scope: resource.ScopeRead, media: archiveType, summary: "Download what a job built"},
		func(ctx context.Context, _ routines.Caller, in *oneJob) (*download, error) {
			archive, err := d.Store.Artifact(ctx, in.ID)
			return &download{archiveType, archive}, err
		})
	handle(a, route{id: "report", pattern: "GET /report", scope: resource.ScopeRead, summary: "Sum up what needs a person, and what has happened"},
		func(ctx context.Context, _ routines.Caller, in *reportRequest) (*answer[resource.Report], error) {
			return ok(review.Summarise(ctx, d.Store, cmp.Or(in.Since, d.Store.Now().Add(-24*time.Hour))))
		})
	listing(a, route{id: "list-workers", pattern: "GET /workers", scope: resource.ScopeRead, summary: "List the workers"},
		d.Store.Workers, func(w resource.Worker) string { return string(w.ID) })
}

type jobsRequest struct {
	Paging
	Routine string       `query:"routine"`
	State   jobctx.State `query:"state" enum:"queued,running,waiting,succeeded,failed,cancelled,skipped"`
}

func (a *API) jobs(ctx context.Context, _ routines.Caller, in *jobsRequest) (*answer[page[jobctx.Job]], error) {
	const of cursor.Listing = "list-jobs"
	before, err := of.Key(in.Cursor)
	if err != nil {
		return nil, err
	}
	jobs, err := a.desk.Store.Jobs(ctx, resource.JobFilter{Routine: in.Routine, State: in.State, Before: jobctx.JobID(before), Limit: in.Limit + 1})
	return ok(cut(of, jobs, in.Limit, func(job jobctx.Job) string { return string(job.ID) }), err)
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

func (a *API) trigger(ctx context.Context, _ routines.Caller, in *triggerRequest) (*answer[triggeredJob], error) {
	body := cmp.Or(in.Body, &triggerBody{})
	job, err := a.desk.Start(ctx, in.Name, scheduler.Request{Inputs: body.Inputs, Key: in.Key, Limit: body.Limit}, body.Overrides.settings())
	if err != nil || len(body.Overrides) == 0 && body.Limit == nil {
		return ok(triggeredJob{Job: job}, err)
	}
	message := desk.NotSaved
	if body.Limit != nil {
		message += " The limit only takes away: a tool, rule or scope in it grants nothing that the routine lacks."
	}
	if in.Key != "" {
		message += " If the Idempotency-Key was used before, this is the earlier job, unchanged."
	}
	return ok(triggeredJob{Job: job, Saved: new(false), Message: message}, nil)
}

// A batch is one transaction, so its length is bounded for the sake of other writers.
type batchRequest struct {
	Name string        `path:"name"`
	Body []jobctx.Vars `minItems:"1" maxItems:"10000" nullable:"false" doc:"The inputs of each job."`
}

type batchJob struct {
	ID    jobctx.JobID `json:"id"`
	State jobctx.State `json:"state"`
}

type submitRequest struct {
	Key     string `header:"Idempotency-Key"`
	Dir     string `query:"dir" doc:"The folder that relative paths start at."`
	RawBody []byte `contentType:"application/yaml"`
}

const archiveType = "application/gzip"

type download struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

type reportRequest struct {
	Since time.Time `query:"since" doc:"The default is a day ago."`
}
