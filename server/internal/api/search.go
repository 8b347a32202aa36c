package api

import (
	"context"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/cursor"
	"github.com/remit-run/remit/server/internal/service"
)

type searchRequest struct {
	Paging
	Text    string        `query:"q" doc:"The start or the end of an id, or a part of a routine's name or of an input's NAME=VALUE."`
	Routine string        `query:"routine"`
	State   jobctx.State  `query:"state" enum:"queued,running,waiting,succeeded,failed,cancelled,skipped"`
	Reason  jobctx.Reason `query:"reason"`
	Since   time.Time     `query:"since" doc:"Leaves out the jobs that had ended by then."`
	Until   time.Time     `query:"until" doc:"Leaves out the jobs that were made later."`
}

// searchJobs may give a page with few items or none, and yet a next one.
func (a *API) searchJobs(ctx context.Context, by service.Caller, in *searchRequest) (Page[jobctx.Job], error) {
	const of cursor.Listing = "search-jobs"
	before, err := of.Key(in.Cursor)
	if err != nil {
		return Page[jobctx.Job]{}, err
	}
	found, err := a.service.SearchJobs(ctx, by, resource.JobSearch{
		JobFilter: resource.JobFilter{
			Routine: in.Routine, State: in.State, Before: jobctx.JobID(before), Limit: in.Limit,
		},
		Text: in.Text, Reason: in.Reason, Since: in.Since, Until: in.Until,
	})
	result := whole(found.Jobs)
	if found.Next != "" {
		result.Next = of.After(string(found.Next))
	}
	return result, err
}

type repinRequest struct {
	Name string `path:"name"`
	Body repinBody
}

type repinBody struct {
	From string `json:"from" minLength:"1" doc:"The node that the jobs are pinned to."`
}

func (a *API) repin(ctx context.Context, by service.Caller, in *repinRequest) (resource.Pin, error) {
	return a.service.Repin(ctx, by, in.Name, in.Body.From)
}
