package pages

import (
	"fmt"
	"io"
	"strings"

	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/cursor"
	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/service"
)

type jobList struct {
	Jobs   []jobctx.Job
	Filter resource.JobFilter
	States []jobctx.State
	// More is the query of the next page.
	More string
}

const jobListing cursor.Listing = "jobs"

func (s *Site) jobs(v *visit) error {
	query, err := reply.Query(v.r)
	if err != nil {
		return err
	}
	before, err := jobListing.Key(query.Get("cursor"))
	if err != nil {
		return err
	}
	state := jobctx.State(query.Get("state"))
	list := jobList{
		Filter: resource.JobFilter{
			Routine: query.Get("routine"), State: state, Before: jobctx.JobID(before), Limit: pageSize + 1,
		},
		States: resource.States,
	}
	if list.Jobs, err = s.service.Jobs(v.ctx, v.Caller, list.Filter); err != nil {
		return err
	}
	if len(list.Jobs) > pageSize {
		query.Set("cursor", jobListing.After(string(list.Jobs[pageSize-1].ID)))
		list.Jobs, list.More = list.Jobs[:pageSize], "?"+query.Encode()
	}
	return show(s, v, "jobs", frame[jobList]{Title: "Jobs", Tab: "/jobs", Live: 3, Data: list})
}

type jobPage struct {
	resource.JobStatus
	Tree   *tree
	Card   *card
	Notice string
}

// each passes on a job's events so far, with its output.
func (s *Site) each(v *visit, id jobctx.JobID, see func(jobctx.Event)) error {
	for place := (&resource.Cursor{Output: true}); place != nil; {
		page, err := s.service.Events(v.ctx, v.Caller, id, *place, false)
		if err != nil || len(page.Events) == 0 {
			return err
		}
		for _, e := range page.Events {
			see(e)
		}
		place = page.Next
	}
	return nil
}

func (s *Site) job(v *visit) error {
	job, err := s.service.Status(v.ctx, v.Caller, jobID(v))
	if err != nil {
		return err
	}
	page := jobPage{JobStatus: job, Tree: newTree(job.Job)}
	if err := s.each(v, job.ID, page.Tree.add); err != nil {
		return err
	}
	if job.Ask != nil {
		page.Card = &card{Approval: *job.Ask, Viewer: v.viewer, Place: onJobPage}
	}
	if v.r.URL.Query().Has("once") && (job.Plan.Limit != nil || job.Plan.Overrides.Verbose || job.Node != "") {
		page.Notice = service.NotSaved
	}
	f := frame[jobPage]{Title: job.Routine + ": " + string(job.State), Tab: "/jobs", Data: page}
	if !job.State.Ended() {
		f.Live = 1
	}
	return show(s, v, "job", f)
}

// log sends all of a job's output as plain text.
func (s *Site) log(v *visit) error {
	job, err := s.service.Job(v.ctx, v.Caller, jobID(v))
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	return s.each(v, job.ID, func(e jobctx.Event) {
		var text string
		switch {
		case e.Type == jobctx.CallStart:
			text = fmt.Sprintf("\n[%s] %s %s\n", e.Call, e.Tool, plain.Line(e.Summary))
		case e.Type == jobctx.CallOutput, e.Type == jobctx.CallEnd && !e.Logged:
			text = e.Output
		}
		_, _ = io.WriteString(v.w, plain.Text(lineEnds.Replace(text))) // the visitor may have gone
	})
}

// lineEnds makes each drawing of a progress bar a line.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func jobID(v *visit) jobctx.JobID { return jobctx.JobID(v.r.PathValue("id")) }

func (s *Site) cancel(v *visit) error {
	job, err := s.service.Cancel(v.ctx, v.Caller, jobID(v))
	return s.goTo(v, "/jobs/"+string(job.ID), err)
}

func (s *Site) retry(v *visit) error {
	job, err := s.service.Retry(v.ctx, v.Caller, jobID(v))
	return s.goTo(v, "/jobs/"+string(job.ID), err)
}

func jobPath(id jobctx.JobID) string { return "/jobs/" + string(id) }
