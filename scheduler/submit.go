package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/queue"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/store"
)

// A Request is what a caller adds to a routine to make one job.
type Request struct {
	Inputs jobctx.Vars
	// Key makes the request idempotent: another with the same key, for the same routine, gets the same job.
	Key string
	// Webhook says that the inputs come from outside, which marks the job as untrusted.
	Webhook bool
	// Limit narrows this job alone, as the override layer. Node pins it, and Verbose records its full output.
	Limit   *jobctx.Context
	Node    string
	Verbose bool
	// Policy is a worker's policy that is stored with the job, and holds wherever it runs.
	Policy *jobctx.Context
	// Holder is a foreground worker that alone may run the job while it lives.
	Holder *store.Worker
}

const maxKey = 256

var inputName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

// NewJob returns the job that a routine, its overrides and a request make. It stores nothing.
func NewJob(r *jobctx.Routine, o jobctx.Overrides, req Request) (jobctx.Job, error) {
	if err := errors.Join(r.Approval.Validate(), req.Limit.Validate(), req.Policy.Validate()); err != nil {
		return jobctx.Job{}, invalid(err.Error())
	}
	if r.Name == "" || len(r.Steps) == 0 {
		return jobctx.Job{}, invalid("a routine needs a name and at least one step")
	}
	o.Verbose = o.Verbose || req.Verbose
	job := jobctx.Job{
		Routine: r.Name, Queue: r.Queue, Node: cmp.Or(o.Node, r.Node, req.Node), Approval: o.Edit(r.Approval),
		Plan: jobctx.Plan{Work: r.Work, File: r.File, Overrides: o, Limit: req.Limit, Policy: req.Policy, Untrusted: req.Webhook},
	}
	if req.Node != "" && req.Node != job.Node {
		return jobctx.Job{}, invalid(fmt.Sprintf("the routine %q is pinned to the worker %q, and one job cannot go elsewhere", r.Name, job.Node))
	}
	if len(req.Inputs) > 0 {
		job.Plan.Inputs = make(jobctx.Vars, len(r.Inputs)+len(req.Inputs))
		maps.Copy(job.Plan.Inputs, r.Inputs)
	}
	for name, value := range req.Inputs {
		// A routine that declares no inputs has none to misspell, and takes any.
		if _, declared := r.Inputs[name]; !declared && len(r.Inputs) > 0 && !req.Webhook {
			known := strings.Join(slices.Sorted(maps.Keys(r.Inputs)), ", ")
			return jobctx.Job{}, invalid(fmt.Sprintf("the routine %q has no input %q; its inputs are: %s", r.Name, name, known))
		} else if !declared && !inputName.MatchString(name) {
			return jobctx.Job{}, invalid(fmt.Sprintf("%q cannot name an input: use letters, digits, - and _", name))
		}
		job.Plan.Inputs[name] = value
	}
	return job, nil
}

func (s *Scheduler) draft(r *store.Routine, by jobctx.Trigger, req Request) (store.Draft, error) {
	if len(req.Key) > maxKey {
		return store.Draft{}, invalid(fmt.Sprintf("an idempotency key has at most %d bytes", maxKey))
	}
	overrides := r.Overrides
	if !overrides.ElevatedUntil.After(s.store.Now()) {
		overrides.ElevatedUntil = time.Time{}
	}
	job, err := NewJob(&r.Routine, overrides, req)
	job.Trigger = by
	d := store.Draft{Job: job, Version: r.Version, Overlap: r.Overlap}
	if req.Holder != nil {
		d.Holder = req.Holder.ID
	}
	if req.Key != "" {
		d.Key = string(by) + " " + req.Key
	}
	switch {
	case by == jobctx.BySchedule:
		d.Overlap = cmp.Or(r.Overlap, jobctx.OverlapSkip)
	case by == jobctx.ByBatch && (r.Overlap == jobctx.OverlapSkip || r.Overlap == jobctx.OverlapReplace):
		d.Overlap = jobctx.OverlapQueue // a batch is never skipped, but its jobs still keep out of each other's way
	case by == jobctx.ByRun || r.Overlap == jobctx.OverlapAllow:
		d.Overlap = ""
	}
	return d, err
}

func (s *Scheduler) carries(lane store.Lane) bool { return s.queue.Reaches(queue.Lane(lane)) }

func (s *Scheduler) post(receipts ...store.Receipt) []jobctx.Job {
	jobs := make([]jobctx.Job, len(receipts))
	for i, r := range receipts {
		if jobs[i] = r.Job; r.Dispatch != nil {
			s.queue.Post(queue.Lane(r.Dispatch.Lane), r.Dispatch.Envelope)
		}
	}
	return jobs
}

// Submit stores and queues a job for a routine as given, which need not be stored.
// The job is durable when it returns.
func (s *Scheduler) Submit(ctx context.Context, r jobctx.Routine, req Request) (jobctx.Job, error) {
	stored, err := Stored(ctx, s.store, r)
	if err != nil {
		return jobctx.Job{}, err
	}
	if stored.Paused == store.Revoked {
		return jobctx.Job{}, stopped(&stored)
	}
	d, err := s.draft(&stored, jobctx.ByRun, req)
	if err != nil {
		return jobctx.Job{}, err
	}
	if req.Holder != nil && d.Job.Node != "" && d.Job.Node != req.Holder.Name {
		return jobctx.Job{}, refused(fmt.Sprintf("the routine %q is pinned to the worker %q; trigger it, or run it there with --name %[2]s", r.Name, d.Job.Node))
	}
	receipts, err := s.store.Submit(ctx, []store.Draft{d}, s.carries)
	if err != nil {
		return jobctx.Job{}, err
	}
	return s.post(receipts...)[0], nil
}

// Trigger stores and queues a job of a stored routine. The job is durable when it
// returns, and is a skipped record if the routine's overlap says so.
func (s *Scheduler) Trigger(ctx context.Context, name string, req Request) (jobctx.Job, error) {
	by := jobctx.ByHand
	if req.Webhook {
		by = jobctx.ByWebhook
	}
	jobs, err := s.trigger(ctx, name, by, []Request{req})
	if err != nil {
		return jobctx.Job{}, err
	}
	return jobs[0], nil
}

// TriggerBatch stores and queues a job for each set of inputs, all or none.
func (s *Scheduler) TriggerBatch(ctx context.Context, name string, inputs []jobctx.Vars) ([]jobctx.Job, error) {
	requests := make([]Request, len(inputs))
	for i := range inputs {
		requests[i].Inputs = inputs[i]
	}
	return s.trigger(ctx, name, jobctx.ByBatch, requests)
}

func (s *Scheduler) trigger(ctx context.Context, name string, by jobctx.Trigger, requests []Request) ([]jobctx.Job, error) {
	if cached, ok := s.routines.Load(name); ok {
		jobs, err := s.triggerAs(ctx, cached.(*store.Routine), by, requests)
		if !errors.Is(err, store.ErrStale) && !errors.Is(err, ErrInvalid) && !errors.Is(err, store.ErrConflict) {
			return jobs, err
		}
		s.routines.Delete(name)
	}
	for {
		r, err := s.store.Routine(ctx, name)
		if err != nil {
			return nil, err
		}
		s.routines.Store(name, &r)
		if jobs, err := s.triggerAs(ctx, &r, by, requests); !errors.Is(err, store.ErrStale) {
			return jobs, err
		}
	}
}

func stopped(r *store.Routine) error {
	return refused(fmt.Sprintf("the routine %q is %s; `remit resume` lets it run again", r.Name, r.Paused))
}

func (s *Scheduler) triggerAs(ctx context.Context, r *store.Routine, by jobctx.Trigger, requests []Request) ([]jobctx.Job, error) {
	switch {
	case r.Paused == store.Removed:
		return nil, removed(r)
	case r.Paused == store.Revoked || r.Paused != "" && by == jobctx.ByWebhook:
		return nil, stopped(r)
	}
	drafts := make([]store.Draft, len(requests))
	for i, req := range requests {
		var err error
		if drafts[i], err = s.draft(r, by, req); err != nil && by == jobctx.ByBatch {
			return nil, fmt.Errorf("entry %d of the batch: %w", i+1, err)
		} else if err != nil {
			return nil, err
		}
	}
	receipts, err := s.store.Submit(ctx, drafts, s.carries)
	if err != nil {
		return nil, err
	}
	return s.post(receipts...), nil
}
