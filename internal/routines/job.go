// Package routines keeps the stored routines: it applies them, aims them at their
// next slot, stores their overrides and makes the job that each describes.
package routines

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// A Request is what a caller adds to a routine to make one job. Its fields are those of scheduler.Request.
type Request struct {
	Inputs        jobctx.Vars
	Webhook       bool
	Limit, Policy *jobctx.Context
	PolicyFile    string
	Node          string
	Verbose       bool
}

var inputName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

// NewJob returns the job that a routine, its overrides and a request make. It stores nothing.
func NewJob(r *jobctx.Routine, o jobctx.Overrides, req Request) (jobctx.Job, error) {
	err := errors.Join(r.Approval.Validate(), req.Limit.Validate(), req.Policy.Validate(),
		execution.Anchored(req.Policy))
	if err != nil {
		return jobctx.Job{}, refusal.Invalidf("%v", err)
	}
	o.Verbose = o.Verbose || req.Verbose
	job := jobctx.Job{
		Routine: r.Name, Queue: r.Queue, Node: cmp.Or(o.Node, r.Node, req.Node), Approval: Overridden(r.Approval, o),
		Plan: jobctx.Plan{
			Work: r.Work, File: r.File, Overrides: o, Limit: req.Limit, Untrusted: req.Webhook,
			Policy: req.Policy, PolicyFile: req.PolicyFile,
		},
	}
	if req.Node != "" && req.Node != job.Node {
		return jobctx.Job{}, refusal.Invalidf(
			"the routine %q is pinned to the worker %q, and one job cannot go elsewhere", r.Name, job.Node)
	}
	if len(req.Inputs) > 0 {
		job.Plan.Inputs = make(jobctx.Vars, len(r.Inputs)+len(req.Inputs))
		maps.Copy(job.Plan.Inputs, r.Inputs)
	}
	for name, value := range req.Inputs {
		// A routine that declares no inputs has none to misspell, and takes any.
		if _, declared := r.Inputs[name]; !declared && len(r.Inputs) > 0 && !req.Webhook {
			known := strings.Join(slices.Sorted(maps.Keys(r.Inputs)), ", ")
			return jobctx.Job{}, refusal.Invalidf("the routine %q has no input %q; its inputs are: %s",
				r.Name, name, known)
		} else if !declared && !inputName.MatchString(name) {
			return jobctx.Job{}, refusal.Invalidf("%q cannot name an input: use letters, digits, - and _",
				name)
		}
		job.Plan.Inputs[name] = value
	}
	return job, nil
}

// Current returns overrides without an elevation that has ended.
func Current(o jobctx.Overrides, now time.Time) jobctx.Overrides {
	if !o.ElevatedUntil.After(now) {
		o.ElevatedUntil = time.Time{}
	}
	return o
}

// InTurn returns the overlap of a job that is never skipped and replaces nothing, but keeps out of others' way
// if its routine says anything but allow.
func InTurn(overlap jobctx.Overlap) jobctx.Overlap {
	if overlap == "" || overlap == jobctx.OverlapAllow {
		return ""
	}
	return jobctx.OverlapQueue
}

// Stopped returns the refusal to start a job of a routine that is paused, revoked or removed.
func Stopped(r *resource.Routine) error {
	if r.Paused == resource.Removed {
		return refusal.Conflictf("the file of the routine %q was removed; put it back, or apply another", r.Name)
	}
	return refusal.Conflictf("the routine %q is %s; `remit resume` lets it run again", r.Name, r.Paused)
}

// A Reader returns the named routines, with credentials masked.
type Reader interface {
	Routines(ctx context.Context, names ...string) ([]resource.Routine, error)
}

// Stored returns a routine with the overrides and the pause of the stored one that
// was applied from the same file, so that a file is decided alike however it is started.
func Stored(ctx context.Context, st Reader, r jobctx.Routine) (resource.Routine, error) {
	if r.File == "" {
		return resource.Routine{Routine: r}, nil
	}
	stored, err := st.Routines(ctx, r.Name)
	if err != nil || len(stored) == 0 || stored[0].File != r.File {
		return resource.Routine{Routine: r}, err
	}
	return resource.Routine{Routine: r, Overrides: stored[0].Overrides, Paused: stored[0].Paused}, nil
}

// Overridden returns a context with the overridden autonomy and exec. It leaves c as it is.
func Overridden(c *jobctx.Context, o jobctx.Overrides) *jobctx.Context {
	if o.Autonomy == "" && o.Exec == "" {
		return c
	}
	edited := *cmp.Or(c, &jobctx.Context{})
	edited.Autonomy, edited.Exec = cmp.Or(o.Autonomy, edited.Autonomy), cmp.Or(o.Exec, edited.Exec)
	return &edited
}

// Find returns a stored routine, with credentials masked.
func Find(ctx context.Context, st Reader, name string) (resource.Routine, error) {
	found, err := st.Routines(ctx, name)
	if len(found) == 0 {
		return resource.Routine{}, cmp.Or(err, refusal.NoRoutine(name))
	}
	return found[0], err
}
