package worker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// children is the execution.Children of one lease. It reads each thing once, however many calls need it.
type children struct {
	store  familyStore
	parent *execution.ClaimedJob

	mu       sync.Mutex
	own      *storage.ChildList
	earlier  *storage.ChildList // of the job that the parent retries
	routines map[string]*resource.Routine
	// descendants counts those of the topmost job, with the children prepared here. It is nil until it is read.
	descendants *int
}

// Find implements execution.Children.
func (c *children) Find(ctx context.Context, call jobctx.Position, attempt int) (_ *execution.Child, err error) {
	if !c.parent.HasChildren {
		return nil, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.own == nil {
		if c.own, err = c.store.Children(ctx, c.parent.Job.ID); err != nil {
			return nil, err
		}
	}
	child, err := c.own.Latest(ctx, call)
	if child == nil || child.Attempt != attempt {
		return nil, err
	}
	return child, err
}

// Spent implements execution.Children.
func (c *children) Spent(ctx context.Context, jobs []jobctx.JobID) (map[jobctx.JobID]jobctx.Usage, error) {
	return c.store.Spent(ctx, jobs)
}

// Routine implements execution.Children.
func (c *children) Routine(ctx context.Context, name string) (jobctx.Routine, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, err := c.stored(ctx, name)
	if err != nil {
		return jobctx.Routine{}, err
	}
	return c.store.Masked(ctx, r.Routine)
}

func (c *children) stored(ctx context.Context, name string) (*resource.Routine, error) {
	if r := c.routines[name]; r != nil {
		return r, nil
	}
	r, err := c.store.RoutineToRun(ctx, name)
	if err != nil {
		return nil, err
	}
	if c.routines == nil {
		c.routines = map[string]*resource.Routine{}
	}
	c.routines[name] = &r
	return &r, nil
}

// check fails a new job before its first step if it would come to a routine that is not stored.
func (c *children) check(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	steps := c.parent.Job.Plan.Steps
	for i := 1; i < len(steps); i++ { // the first step finds out for itself
		name := template.RoutineRunBy(&steps[i])
		if name == "" || steps[i].If != (jobctx.Condition{}) || steps[i].MayFail {
			continue
		}
		if _, err := c.stored(ctx, name); refusal.Is(err) {
			place := strings.TrimSuffix(fmt.Sprintf("step %d: %s", i+1, steps[i].Source), ": ")
			return execution.Fail(jobctx.ReasonToolError, fmt.Sprintf("%s: %v", place, err))
		}
	}
	return nil
}

// Prepare implements execution.Children.
func (c *children) Prepare(ctx context.Context, req execution.ChildRequest) (*execution.NewChild, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := checkLineage(req); err != nil {
		return nil, err
	}
	r, err := c.stored(ctx, req.Routine)
	if err != nil {
		return nil, err
	}
	if r.Paused != "" {
		return nil, routines.Stopped(r)
	}
	overrides := routines.Current(r.Overrides, c.store.Now())
	job, err := routines.NewJob(&r.Routine, overrides, routines.Request{Inputs: req.Inputs})
	if err != nil {
		return nil, err
	}
	job.Trigger, job.Parent, job.ParentCall = jobctx.ByParent, c.parent.Job.ID, req.Call
	plan := &job.Plan
	plan.Ancestors, plan.TriggeredAt = req.Ancestors, c.parent.Job.Slot()
	plan.Untrusted, plan.KeepOutput = req.Untrusted, req.KeepOutput
	if own := time.Duration(plan.Timeout); req.Timeout > 0 && (own < 0 || req.Timeout < cmp.Or(own, defaultTimeout)) {
		plan.Timeout = jobctx.Duration(req.Timeout)
	}
	child := &execution.NewChild{
		Job: job, Attempt: req.Attempt, Version: r.Version, Overlap: routines.InTurn(r.Overlap),
	}
	if err := c.carryOn(ctx, child); err != nil {
		return nil, err
	}
	return child, c.count(ctx, req.Ancestors[len(req.Ancestors)-1].Caller)
}

// checkLineage refuses a child that is its own ancestor, or would be too deep.
func checkLineage(req execution.ChildRequest) error {
	line := []string{req.Routine}
	for i := range req.Ancestors {
		line = slices.Insert(line, 0, req.Ancestors[i].Routine)
	}
	switch path := strings.Join(line, " → "); {
	case slices.Index(line, req.Routine) < len(line)-1:
		return refusal.Invalidf("%s is a cycle; take one of those `run` steps out, or loop with for_each", path)
	case len(line) > jobctx.MaxLevels:
		return refusal.Invalidf("%s is %d levels of jobs, and the most is %d; "+
			"move a routine's steps into its caller", path, len(line), jobctx.MaxLevels)
	}
	return nil
}

// count takes one of the descendants that the topmost job may have.
func (c *children) count(ctx context.Context, top jobctx.Caller) error {
	if c.descendants == nil {
		stored, err := c.store.Descendants(ctx, top.Job)
		if err != nil {
			return err
		}
		c.descendants = &stored
	}
	if *c.descendants >= jobctx.MaxDescendants {
		return refusal.Conflictf("%s has started %d jobs, directly or through others, which is the most; "+
			"give each child a batch of the work", top, jobctx.MaxDescendants)
	}
	*c.descendants++
	return nil
}

// carryOn lets the child of a retry keep what the same call's child had finished, if it is to do the same work.
func (c *children) carryOn(ctx context.Context, child *execution.NewChild) (err error) {
	retried := c.parent.Job.Plan.RetryOf
	if retried == "" || child.Attempt > 1 {
		return nil
	}
	if c.earlier == nil {
		if c.earlier, err = c.store.Children(ctx, retried); err != nil {
			return err
		}
	}
	job := &child.Job
	old, err := c.earlier.Latest(ctx, job.ParentCall)
	if err != nil || old == nil || old.Routine != job.Routine || old.State == jobctx.Succeeded {
		return err
	}
	history, err := c.store.History(ctx, old.ID)
	if err != nil || !sameWork(history.Job.Plan.Work, job.Plan.Work) {
		return err
	}
	child.Inherited = routines.CarryOn(job, history)
	return nil
}

func sameWork(a, b jobctx.Work) bool {
	one, _ := json.Marshal(a) // both have been stored, so they encode
	other, _ := json.Marshal(b)
	return bytes.Equal(one, other)
}
