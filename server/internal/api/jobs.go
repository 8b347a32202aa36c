package api

import (
	"cmp"
	"context"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/cursor"
	"github.com/remit-run/remit/server/internal/service"
)

type oneJob struct {
	ID jobctx.JobID `path:"id" doc:"The id, or any unique prefix or suffix of it."`
}

// byJob adapts an operation on the job that the path names.
func byJob[T any](run func(context.Context, service.Caller, jobctx.JobID) (T, error)) handler[oneJob, T] {
	return func(ctx context.Context, by service.Caller, in *oneJob) (T, error) {
		return run(ctx, by, in.ID)
	}
}

func (a *API) jobRoutes() {
	s := a.service
	handle(a, service.ReadJobs, "list-jobs", "GET /jobs", "List jobs, newest first", a.jobs)
	handle(a, service.ReadJobs, "search-jobs", "GET /jobs/search", "Search jobs, newest first", a.searchJobs)
	handle(a, service.Repin, "repin", "POST /routines/{name}/repin", "Free the jobs that wait to start on a node",
		a.repin)
	handle(a, service.ShowJob, "get-job", "GET /jobs/{id}", "Show a job", byJob(s.Job))
	handle(a, service.ShowJob, "get-status", "GET /jobs/{id}/status", "Show a job, and why it is not moving",
		byJob(s.Status))
	handle(a, service.Cancel, "cancel-job", "POST /jobs/{id}/cancel", "Cancel a job", byJob(s.Cancel))
	handle(a, service.Retry, "retry-job", "POST /jobs/{id}/retry", "Carry on from a failed job, in a new one",
		byJob(s.Retry))
	handle(a, service.ShowJob, "wait", "POST /jobs/wait", "Give a batch's jobs, if all end within five seconds",
		a.waitForBatch)
	handleRaw(a, service.ReadArtifact, "get-artifact", "GET /jobs/{id}/artifact", "Download what a job built",
		func(ctx context.Context, by service.Caller, in *oneJob) (*download, error) {
			archive, err := s.Artifact(ctx, by, in.ID)
			return &download{archiveType, archive}, err
		}, option{media: archiveType})
	handle(a, service.Report, "report", "GET /report", "Sum up what needs a person, and what has happened",
		func(ctx context.Context, by service.Caller, in *reportRequest) (resource.Report, error) {
			return s.Report(ctx, by, cmp.Or(in.Since, s.Now().Add(-24*time.Hour)))
		})
}

type jobsRequest struct {
	Paging
	Routine string       `query:"routine"`
	Parent  jobctx.JobID `query:"parent" doc:"Only the jobs that the one with this id started."`
	Before  jobctx.JobID `query:"before" doc:"Only jobs that are older than the one with this full id."`
	State   jobctx.State `query:"state" enum:"queued,running,waiting,succeeded,failed,cancelled,skipped"`
}

func (a *API) jobs(ctx context.Context, by service.Caller, in *jobsRequest) (Page[jobctx.Job], error) {
	const of cursor.Listing = "list-jobs"
	before, err := of.Key(in.Cursor)
	if err != nil {
		return Page[jobctx.Job]{}, err
	}
	filter := resource.JobFilter{Routine: in.Routine, State: in.State, Parent: in.Parent, Limit: in.Limit + 1}
	filter.Before = cmp.Or(jobctx.JobID(before), in.Before)
	jobs, err := a.service.Jobs(ctx, by, filter)
	return cut(of, jobs, in.Limit, func(job jobctx.Job) string { return string(job.ID) }), err
}

const archiveType = "application/gzip"

type download struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

type reportRequest struct {
	Since time.Time `query:"since" doc:"The default is a day ago."`
}
