package tools

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// AsAncestor returns what a job hands down to a child that it starts in the step at an index, or in none (-1).
func (h *host) AsAncestor(job jobctx.Job, index int) jobctx.Ancestor {
	if step := job.Plan.StepAt(index); step != nil {
		return handDown(&job, jobctx.StepPosition(index), stepBounds(index, step))
	}
	return handDown(&job, "", nil)
}

// handDown returns all that binds a job's call within some bounds, but for its worker's own policy.
func handDown(job *jobctx.Job, step jobctx.Position, bounds []bound) jobctx.Ancestor {
	plan := &job.Plan
	a := jobctx.Ancestor{
		Caller:    jobctx.Caller{Job: job.ID, Routine: job.Routine, Step: step},
		Workspace: plan.Workspace, Approval: job.Approval, Policy: plan.Policy,
		ElevatedUntil: plan.Overrides.ElevatedUntil, Budget: plan.Budget, Lock: plan.Lock,
	}
	// The elevation's own limit ends with it, so it is not among these.
	for _, b := range slices.Concat(overrideBounds(plan, plan.Overrides.ElevatedUntil), bounds) {
		a.Limits = append(a.Limits, jobctx.Limit{Layer: b.name, Context: b.context, Own: b.own})
	}
	return a
}

func writableBy(from *jobctx.Ancestor) (folders []string) {
	if from.Workspace != "" {
		folders = append(folders, from.Workspace)
	}
	if from.Approval != nil {
		folders = append(folders, from.Approval.Write...)
	}
	return folders
}

// inherited evaluates the layers that the job has from one ancestor.
func (a *authority) inherited(from *jobctx.Ancestor, now time.Time) []layer {
	origin := jobctx.Origin{Caller: from.Caller}
	if from.Workspace != "" {
		origin.Workspace = resolved(from.Workspace)
	}
	if a.job.Plan.Workspace == "" {
		origin.Scratch = a.workspace
	}
	layers := []layer{a.inheritedContext(from, origin, now)}
	if from.Policy != nil {
		layers = append(layers, a.worker(from.Policy, ofStored, now))
	}
	if now.Before(from.ElevatedUntil) {
		layers[0].Scopes.Exec = jobctx.ExecHost
		layers = append(layers, a.limit(elevation, now))
	}
	for _, limit := range from.Limits {
		layers = append(layers, a.inheritedLimit(limit, origin, now))
	}
	for i := range layers {
		l := &layers[i]
		l.of = fmt.Sprintf("%s %s", from.Routine, l.Name)
		l.Layer = l.HandDown(origin)
		if l.refusal != nil {
			l.refusal = l.outOfScope("write", a.workspace, "the workspace "+a.workspace)
		}
	}
	return layers
}

// inheritedContext evaluates an ancestor's own context. It grants the job's workspace
// if that is a scratch folder, or one that the ancestor could write.
func (a *authority) inheritedContext(from *jobctx.Ancestor, origin jobctx.Origin, now time.Time) layer {
	l := layer{Layer: jobctx.NewLayer(jobctx.JobLayer, from.Approval, a.workspace, now)}
	a.realise(&l.Scopes)
	if origin.Workspace != "" {
		l.Scopes.Read = append(l.Scopes.Read, origin.Workspace)
		l.Scopes.Write = append(l.Scopes.Write, origin.Workspace)
	}
	a.refuseUngrantedWorkspace(&l)
	return l
}

// inheritedLimit evaluates a limit whose relative paths start at the ancestor's workspace.
// If both jobs work in scratch folders, the heir's stands for the ancestor's.
func (a *authority) inheritedLimit(limit jobctx.Limit, origin jobctx.Origin, now time.Time) layer {
	start := cmp.Or(origin.Workspace, origin.Scratch,
		filepath.Join(a.host.location.Scratches(), string(origin.Caller.Job)))
	l := layer{Layer: jobctx.NewLimit(limit.Layer, limit.Context, limit.Own, start, now), limit: true}
	a.realise(&l.Scopes)
	if origin.Scratch != "" {
		l.Scopes.Read = append(l.Scopes.Read, origin.Scratch)
	}
	return l
}

// sameJob reports whether two layers are both the job's own, or both from one ancestor.
func sameJob(a, b layer) bool {
	if a.Origin == nil || b.Origin == nil {
		return a.Origin == b.Origin
	}
	return a.Origin.Caller == b.Origin.Caller
}

// outOfScope returns the layer's denial of an entry that one of its scopes lacks.
func (l layer) outOfScope(scope, entry, what string) *jobctx.Verdict {
	return new(l.Attribute(*outOfScope(l.Name, scope, entry, what)))
}
