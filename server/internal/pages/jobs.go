package pages

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/artifact"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/service"
)

// fewJobs is how many of the jobs that a job has started, or waits behind, its page lists.
const fewJobs = 10

type jobPage struct {
	resource.JobStatus
	story
	Cards  []card
	Notice string
	// Children are the newest jobs that it started, and MoreChildren is set if there are others.
	Children     []jobctx.Job
	MoreChildren bool
	// Occupants are running jobs, if it waits for a slot.
	Occupants []jobctx.Job
	Rerun     *rerun
	Build     *artifact.Report
	Chart     chart
	// Deferred is set if the calls are left to a second request.
	Deferred bool
}

// A rerun is what a page knows of the stored routine of a job that did not succeed.
type rerun struct {
	// Changed is set if the routine's context is no longer the job's.
	Changed bool
	// Plain is set if the job had no inputs or limit of its own, so that one tap makes another like it.
	Plain bool
}

func jobID(v *visit) jobctx.JobID { return jobctx.JobID(v.r.PathValue("id")) }

func jobPath(id jobctx.JobID) string { return "/jobs/" + string(id) }

func (s *Pages) job(v *visit) error {
	job, err := s.service.Status(v.ctx, v.Caller, jobID(v))
	if err != nil {
		return err
	}
	page := jobPage{JobStatus: job}
	if err := s.addRelatives(v, &page); err != nil {
		return err
	}
	page.Deferred = s.defersCalls(v, job)
	if !page.Deferred {
		if page.story, err = s.story(v, job.Job, page.Children); err != nil {
			return err
		}
		page.Chart = newChart(job.Job, page.story, page.Children, s.service.Now())
	}
	if page.Built && job.State.Ended() {
		if page.Build, err = s.buildReport(v, job.ID); err != nil {
			return err
		}
	}
	if job.Ask != nil {
		page.Cards = []card{{Approval: *job.Ask, Viewer: v.viewer, Place: onJobPage}}
	}
	if v.r.URL.Query().Has("once") && (job.Plan.Limit != nil || job.Plan.Overrides.Verbose || job.Node != "") {
		page.Notice = service.NotSaved
	}
	page.Rerun = s.rerun(v, job.Job)
	f := frame[jobPage]{Title: job.Routine + ": " + string(job.State), Tab: "/jobs", Data: page}
	if !job.State.Ended() || page.Deferred {
		f.Live = 1
	}
	return show(s, v, "job", f)
}

// addRelatives finds the jobs that a job has started, and those that keep it from a slot.
func (s *Pages) addRelatives(v *visit, page *jobPage) (err error) {
	if page.State == jobctx.Queued && strings.HasPrefix(page.WaitsFor, "a free slot") {
		running := resource.JobFilter{State: jobctx.Running, Limit: fewJobs}
		if page.Occupants, err = s.service.Jobs(v.ctx, v.Caller, running); err != nil {
			return err
		}
	}
	page.Children, err = s.service.Jobs(v.ctx, v.Caller, resource.JobFilter{Parent: page.ID, Limit: fewJobs + 1})
	if len(page.Children) > fewJobs {
		page.Children, page.MoreChildren = page.Children[:fewJobs], true
	}
	return err
}

// Retriable reports whether the job has ended in a way that a retry carries on from. A child's is its parent's to make.
func (p jobPage) Retriable() bool { return unsuccessful(p.Job) && p.Parent == "" }

func unsuccessful(job jobctx.Job) bool {
	return job.State == jobctx.Failed || job.State == jobctx.Cancelled
}

// Lineage returns the jobs that led to this one, the topmost first.
func (p jobPage) Lineage() []jobctx.Caller {
	callers := p.Plan.Callers()
	slices.Reverse(callers)
	return callers
}

// rerun returns nil unless a new job of the same stored routine is worth offering.
func (s *Pages) rerun(v *visit, job jobctx.Job) *rerun {
	if !unsuccessful(job) || job.Trigger == jobctx.ByRun || job.Parent != "" {
		return nil
	}
	r, err := s.service.Routine(v.ctx, v.Caller, job.Routine)
	if err != nil {
		return nil // it has been deleted
	}
	return &rerun{
		Changed: !reflect.DeepEqual(routines.Overridden(r.Approval, r.Overrides), job.Approval),
		Plain: maps.Equal(r.Inputs, job.Plan.Inputs) && job.Plan.Limit == nil &&
			job.Node == cmp.Or(r.Overrides.Node, r.Node),
	}
}

func (s *Pages) cancel(v *visit) error {
	job, err := s.service.Cancel(v.ctx, v.Caller, jobID(v))
	return s.goTo(v, jobPath(job.ID), err)
}

func (s *Pages) retry(v *visit) error {
	job, err := s.service.Retry(v.ctx, v.Caller, jobID(v))
	return s.goTo(v, jobPath(job.ID), err)
}
