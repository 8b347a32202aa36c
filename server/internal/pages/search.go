package pages

import (
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/cursor"
	"github.com/remit-run/remit/server/internal/reply"
)

// pageSize is how many routines, jobs or items a page lists.
const pageSize = 50

const jobListing cursor.Listing = "jobs"

// endReasons are the reasons that a job can end with.
var endReasons = []jobctx.Reason{
	jobctx.ReasonApprovalDenied, jobctx.ReasonApprovalExpired, jobctx.ReasonBudget, jobctx.ReasonCancelled,
	jobctx.ReasonCrashLoop, jobctx.ReasonDenied, jobctx.ReasonFinally, jobctx.ReasonGaveUp, jobctx.ReasonInterrupted,
	jobctx.ReasonMissed, jobctx.ReasonModelError, jobctx.ReasonOverlap, jobctx.ReasonPaused, jobctx.ReasonReplaced,
	jobctx.ReasonResourceLimit, jobctx.ReasonRevoked, jobctx.ReasonTimeout, jobctx.ReasonToolError,
	jobctx.ReasonUnverified, jobctx.ReasonWorkspaceLost,
}

type jobList struct {
	resource.FoundJobs
	Search resource.JobSearch
	// Query is the search as it was typed, and More that of the next page.
	Query url.Values
	More  string
	// Unfinished is set if the page is not full, and older jobs have yet to be looked at.
	Unfinished bool
	States     []jobctx.State
	Reasons    []jobctx.Reason
	Yesterday  string
}

// With returns the query of this search with other values for some parameters, given as names and values in turn.
func (l jobList) With(changes ...string) string {
	query := maps.Clone(l.Query) // reply.Query has found one value for each name
	query.Del("cursor")
	for change := range slices.Chunk(changes, 2) {
		query.Set(change[0], change[1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return "?" + query.Encode()
}

// Narrowed reports whether the search uses the fields that a page folds away.
func (l jobList) Narrowed() bool {
	q := l.Search
	return q.Routine != "" || q.Reason != "" || !q.Since.IsZero() || !q.Until.IsZero()
}

func readSearch(v *visit, query url.Values) (q resource.JobSearch, err error) {
	q.Text, q.Reason = query.Get("q"), jobctx.Reason(query.Get("reason"))
	q.Routine, q.State = query.Get("routine"), jobctx.State(query.Get("state"))
	q.Parent, q.Limit = jobctx.JobID(query.Get("parent")), pageSize
	if q.Since, err = v.day(query, "since"); err != nil {
		return q, err
	}
	if q.Until, err = v.day(query, "until"); err != nil {
		return q, err
	}
	if !q.Until.IsZero() {
		q.Until = q.Until.AddDate(0, 0, 1) // that day is included
	}
	before, err := jobListing.Key(query.Get("cursor"))
	q.Before = jobctx.JobID(before)
	return q, err
}

func (s *Pages) jobs(v *visit) error {
	query, err := reply.Query(v.r)
	if err != nil {
		return err
	}
	list := jobList{
		Query: query, States: resource.States, Reasons: endReasons,
		Yesterday: s.service.Now().In(v.zone()).AddDate(0, 0, -1).Format(time.DateOnly),
	}
	if list.Search, err = readSearch(v, query); err != nil {
		return err
	}
	if list.FoundJobs, err = s.service.SearchJobs(v.ctx, v.Caller, list.Search); err != nil {
		return err
	}
	if list.Next != "" {
		list.More = list.With("cursor", jobListing.After(string(list.Next)))
		list.Unfinished = len(list.Jobs) < pageSize
	}
	f := frame[jobList]{Title: "Jobs", Tab: "/jobs", Data: list}
	if !list.Unfinished && list.Search.Before == "" { // the script adds to an unfinished search
		f.Live = 3
	}
	return show(s, v, "jobs", f)
}
