package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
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
	// PolicyFile is where that policy was read from, for whoever continues the job.
	PolicyFile string
	// Holder is a running foreground worker that alone may run the job while it lives.
	Holder jobctx.WorkerID
	// Reach, if set, has patterns for the only routines that the job may start.
	Reach []string
	// Attached cancels the job once its Holder has gone.
	Attached bool
}

const maxKey = 256

func (s *Scheduler) draft(r *resource.Routine, by jobctx.Trigger, req Request) (storage.Draft, error) {
	if len(req.Key) > maxKey {
		return storage.Draft{}, refusal.Invalidf("an idempotency key has at most %d bytes", maxKey)
	}
	job, err := routines.NewJob(&r.Routine, routines.Current(r.Overrides, s.store.Now()), routines.Request{
		PolicyFile: req.PolicyFile,
		Inputs:     req.Inputs, Webhook: req.Webhook, Limit: req.Limit, Policy: req.Policy, Node: req.Node,
		Verbose: req.Verbose,
	})
	job.Trigger, job.Plan.Attached = by, req.Attached
	job.Plan.Confine(req.Reach)
	d := storage.Draft{Job: job, Version: r.Version, Overlap: r.Overlap, Holder: req.Holder}
	d.Alone = routines.InTurn(r.Overlap) != ""
	if req.Key != "" {
		d.Key = string(by) + " " + req.Key
	}
	switch {
	case by == jobctx.BySchedule:
		d.Overlap = cmp.Or(r.Overlap, jobctx.OverlapSkip)
	case !d.Alone:
		d.Overlap = ""
	case by == jobctx.ByBatch || by == jobctx.ByRun || by == jobctx.ByAfter:
		// these are never skipped and replace nothing, but still keep out of others' way
		d.Overlap = jobctx.OverlapQueue
	}
	return d, err
}

// submit stores jobs, and sends them on their way.
func (s *Scheduler) submit(ctx context.Context, drafts ...storage.Draft) ([]jobctx.Job, error) {
	receipts, err := s.store.Submit(ctx, drafts, s.queue.Reaches)
	if err != nil {
		return nil, err
	}
	return s.post(receipts...), nil
}

func (s *Scheduler) post(receipts ...storage.Receipt) []jobctx.Job {
	jobs := make([]jobctx.Job, len(receipts))
	left := false
	for i, r := range receipts {
		jobs[i] = r.Job
		if r.Dispatch != nil {
			s.queue.Post(r.Dispatch.Subqueue, r.Dispatch.Envelope)
		} else if r.Job.State == jobctx.Queued && !r.Repeat {
			left = true
		}
	}
	if left {
		s.wakeFile().signal()
	}
	return jobs
}

// Submit stores and queues a job for a routine as given, which need not be stored.
// The job is durable when it returns.
func (s *Scheduler) Submit(ctx context.Context, r jobctx.Routine, req Request) (jobctx.Job, error) {
	if err := routines.Validate(&r); err != nil {
		return jobctx.Job{}, err
	}
	stored, err := routines.Stored(ctx, s.store, r)
	if err != nil {
		return jobctx.Job{}, err
	}
	if stored.Paused == resource.Revoked {
		return jobctx.Job{}, routines.Stopped(&stored)
	}
	d, err := s.draft(&stored, jobctx.ByRun, req)
	if err != nil {
		return jobctx.Job{}, err
	}
	if req.Holder != "" {
		holder, err := s.store.Worker(ctx, req.Holder)
		if err != nil {
			return jobctx.Job{}, err
		}
		if d.Job.Node != "" && d.Job.Node != holder.Name {
			return jobctx.Job{}, refusal.Conflictf("the routine %q is pinned to the worker %q; "+
				"trigger it, or run it there with --name %[2]s", r.Name, d.Job.Node)
		}
	}
	jobs, err := s.submit(ctx, d)
	if err != nil {
		return jobctx.Job{}, err
	}
	return jobs[0], nil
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

// TriggerEach is TriggerBatch for requests that differ in more than their inputs.
func (s *Scheduler) TriggerEach(ctx context.Context, name string, requests []Request) ([]jobctx.Job, error) {
	return s.trigger(ctx, name, jobctx.ByBatch, requests)
}

func (s *Scheduler) trigger(
	ctx context.Context, name string, by jobctx.Trigger, requests []Request,
) ([]jobctx.Job, error) {
	if cached, ok := s.routines.Load(name); ok {
		jobs, err := s.triggerAs(ctx, cached.(*resource.Routine), by, requests)
		if !errors.Is(err, storage.ErrStale) && !errors.Is(err, ErrInvalid) && !errors.Is(err, refusal.ErrConflict) {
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
		if jobs, err := s.triggerAs(ctx, &r, by, requests); !errors.Is(err, storage.ErrStale) {
			return jobs, err
		}
	}
}

func (s *Scheduler) triggerAs(
	ctx context.Context, r *resource.Routine, by jobctx.Trigger, requests []Request,
) ([]jobctx.Job, error) {
	switch {
	case r.Paused == resource.Removed:
		return nil, removed(r)
	case r.Paused == resource.Revoked || r.Paused != "" && by == jobctx.ByWebhook:
		return nil, routines.Stopped(r)
	}
	drafts := make([]storage.Draft, len(requests))
	for i, req := range requests {
		var err error
		drafts[i], err = s.draft(r, by, req)
		if err != nil && by == jobctx.ByBatch {
			return nil, fmt.Errorf("entry %d of the batch: %w", i+1, err)
		} else if err != nil {
			return nil, err
		}
	}
	return s.submit(ctx, drafts...)
}
