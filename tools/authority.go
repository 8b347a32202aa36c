package tools

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/jobctx"
)

// An authority holds what one job may do on one host. Running a call and
// explaining one both go through it, so they cannot disagree.
type authority struct {
	host      *host
	job       *jobctx.Job
	tools     toolbox
	unlisted  error // why its built tools are not among them
	workspace string
	writable  []string // as the job names them; links below them are not trusted

	base    []layer
	changes time.Time // when base stops being true; zero means never
}

// A layer is an evaluated layer with what tells it from others of its name.
type layer struct {
	jobctx.Layer
	of string
	// limit is set for a layer that only narrows. Refusal is set if it bars the job's workspace.
	limit   bool
	refusal *jobctx.Verdict
}

const (
	ofStored   = "stored"
	ofElevated = "elevated"
	ofToken    = "token"
)

// A bound is a limit on part of a job: a step's, or a tool's on what it calls.
type bound struct {
	name    jobctx.LayerName
	of      string
	context *jobctx.Context
	own     jobctx.ToolName
}

func stepBounds(index int, step *jobctx.Step) []bound {
	if step.Limit == nil {
		return nil
	}
	return []bound{{jobctx.StepLayer, strconv.Itoa(index + 1), step.Limit, step.Tool}}
}

func (t *Tool) bound() bound { return bound{name: t.layer, context: t.subTools} }

func (h *host) authority(ctx context.Context, job *jobctx.Job) *authority {
	a := &authority{host: h, job: job, tools: h.tools}
	if h.policy.MoreTools != nil {
		a.tools = a.tools.with(h.policy.MoreTools(ctx))
	}
	if job.ToolsVersion != 0 {
		var built []Tool
		built, a.unlisted = h.built.asOf(ctx, job.ToolsVersion)
		a.tools = a.tools.with(built)
	}
	if job.Plan.Workspace == "" {
		a.workspace = filepath.Join(h.location.Scratches(), string(cmp.Or(job.Plan.Scratch, job.ID, "job")))
	} else {
		a.workspace, a.writable = resolved(job.Plan.Workspace), []string{job.Plan.Workspace}
	}
	if job.Approval != nil {
		a.writable = append(a.writable, job.Approval.Write...)
	}
	for i := range job.Plan.Ancestors {
		a.writable = append(a.writable, writableBy(&job.Plan.Ancestors[i])...)
	}
	return a
}

// layers returns the layers in force at a time, within some bounds. The worker's come first.
func (a *authority) layers(now time.Time, bounds []bound) []layer {
	if a.base == nil || !a.changes.IsZero() && !now.Before(a.changes) {
		a.evaluate(now)
	}
	layers := slices.Clip(a.base)
	for _, b := range bounds {
		layers = append(layers, a.limit(b, now))
	}
	return layers
}

func (a *authority) evaluate(now time.Time) {
	plan := &a.job.Plan
	a.base, a.changes = make([]layer, 0, 2), time.Time{} // most jobs have the worker's and their own
	a.base = append(a.base, a.worker(a.host.policy.Approval, "", now))
	if plan.Policy != nil {
		a.base = append(a.base, a.worker(plan.Policy, ofStored, now))
	}
	job := layer{Layer: newLayer(&a.host.recent.job, jobctx.JobLayer, a.job.Approval, a.workspace, now)}
	a.realise(&job.Scopes)
	if now.Before(plan.Overrides.ElevatedUntil) {
		job.Scopes.Exec = jobctx.ExecHost
	}
	a.base = append(a.base, job)
	for _, b := range overrideBounds(plan, now) {
		a.base = append(a.base, a.limit(b, now))
	}
	a.changeAt(plan.Overrides.ElevatedUntil, now)
	for i := range plan.Ancestors {
		a.base = append(a.base, a.inherited(&plan.Ancestors[i], now)...)
		a.changeAt(plan.Ancestors[i].ElevatedUntil, now)
	}
	for _, c := range a.contexts() {
		if c != nil {
			a.changeAt(c.Expires, now)
		}
	}
}

// changeAt notes a time at which the layers must be evaluated again, if it has yet to come.
func (a *authority) changeAt(when, now time.Time) {
	if when.After(now) && (a.changes.IsZero() || when.Before(a.changes)) {
		a.changes = when
	}
}

// contexts returns all that bind every call of the job. Some may be nil.
func (a *authority) contexts() []*jobctx.Context {
	plan := &a.job.Plan
	all := []*jobctx.Context{a.job.Approval, a.host.policy.Approval, plan.Policy, plan.Limit}
	for i := range plan.Ancestors {
		all = append(all, plan.Ancestors[i].Contexts()...)
	}
	return all
}

// elevation is the limit that comes with an elevated routine's shell on the host.
var elevation = bound{name: jobctx.OverrideLayer, of: ofElevated, context: &jobctx.Context{Rules: []jobctx.Rule{
	{Action: jobctx.Ask, Tool: "shell", Reason: "the routine is elevated, so every shell call asks"},
}}}

// overrideBounds returns the limits that a job has from whoever stored, elevated or started it.
func overrideBounds(plan *jobctx.Plan, now time.Time) (bounds []bound) {
	if now.Before(plan.Overrides.ElevatedUntil) {
		bounds = append(bounds, elevation)
	}
	if plan.Limit != nil {
		bounds = append(bounds, bound{name: jobctx.OverrideLayer, context: plan.Limit})
	}
	for _, patterns := range append([][]string{plan.Reach}, plan.Reaches...) {
		if patterns != nil {
			bounds = append(bounds, reach(patterns))
		}
	}
	return bounds
}

// reach returns the limit that keeps a token for some routines from starting others through a job.
func reach(patterns []string) bound {
	why := "a token that stored or started the job is limited to the routines " + strings.Join(patterns, ", ")
	rules := []jobctx.Rule{
		{Action: jobctx.Deny, Tool: jobctx.RegisterTool, Reason: why}, // a tool is every team's
		{Action: jobctx.Deny, Tool: jobctx.RunTool, Reason: why},
	}
	for _, pattern := range patterns {
		rules = append(rules, jobctx.Rule{Action: jobctx.Allow, Tool: jobctx.RunTool, Pattern: pattern})
	}
	return bound{name: jobctx.OverrideLayer, of: ofToken, context: &jobctx.Context{Rules: rules}}
}

func (a *authority) worker(c *jobctx.Context, of string, now time.Time) layer {
	l := layer{Layer: newLayer(&a.host.recent.worker, jobctx.WorkerLayer, c, a.workspace, now), of: of}
	a.realise(&l.Scopes)
	a.refuseUngrantedWorkspace(&l)
	return l
}

// refuseUngrantedWorkspace makes a layer that is not the job's own bar a named workspace which it does not write.
func (a *authority) refuseUngrantedWorkspace(l *layer) {
	// The first entry is the workspace itself, which has to be granted by another.
	granted := jobctx.Scopes{Read: l.Scopes.Write[1:], Write: l.Scopes.Write[1:]}
	if a.job.Plan.Workspace != "" && !granted.Writes(a.workspace) {
		l.refusal = l.outOfScope("write", a.workspace, "the workspace "+a.workspace)
	}
}

func (a *authority) limit(b bound, now time.Time) layer {
	l := layer{Layer: jobctx.NewLimit(b.name, b.context, b.own, a.workspace, now), of: b.of, limit: true}
	a.realise(&l.Scopes)
	return l
}

// realise turns scopes into real paths and hosts.
func (a *authority) realise(s *jobctx.Scopes) {
	s.Read, s.Write, s.Sockets = a.realRoots(s.Read), a.realRoots(s.Write), a.realRoots(s.Sockets)
	if slices.Contains(s.Network, jobctx.Packages) {
		s.Network = slices.Concat(s.Network, a.host.toolchains.Registries())
	}
}

func (a *authority) realRoots(roots []string) []string {
	out := slices.Clone(roots)
	for i, root := range roots {
		if root == jobctx.Everything || fspath.Within(a.workspace, root) {
			continue
		}
		// A job could turn an entry below a folder that it writes into a link to
		// anywhere, so only the outermost such folder is resolved.
		trusted := filepath.Clean(root)
		for _, dir := range a.writable {
			if fspath.Within(dir, trusted) && dir != "/" {
				trusted = dir
			}
		}
		out[i] = filepath.Join(resolved(trusted), filepath.Clean(root)[len(trusted):])
	}
	return out
}

// describe fills in a job_start with everything that the job's calls are judged by.
func (a *authority) describe(start *jobctx.Event, now time.Time) {
	start.Tools = a.listing(a.layers(now, nil)).admitted
	var bounds []bound
	steps := a.job.Plan.AllSteps()
	for i := range steps {
		bounds = append(bounds, stepBounds(i, &steps[i])...)
	}
	if slices.ContainsFunc(steps, func(s jobctx.Step) bool {
		t := a.tools.find(s.Tool)
		return t != nil && t.subTools != nil
	}) {
		for _, t := range a.tools {
			if t.subTools != nil && slices.Contains(start.Tools, t.info.Name) {
				bounds = append(bounds, t.bound())
			}
		}
	}
	layers := a.layers(now, bounds)
	start.Permissions = a.listing(layers).permissions
	start.Scopes = make(map[string]jobctx.Scopes, len(layers))
	for _, l := range layers {
		key := string(l.Name)
		if l.of != "" {
			key += ":" + l.of
		}
		start.Scopes[key] = l.Scopes
	}
}

// admitted returns the tools of which every layer could allow some call, less those that only a step can call.
func (a *authority) admitted(layers []layer) toolbox {
	return slices.DeleteFunc(slices.Clone(a.tools), func(t *Tool) bool {
		return t.stepOnly ||
			slices.ContainsFunc(layers, func(l layer) bool { return !l.Admits(t.info.Name, t.requirement) })
	})
}

func names(tools toolbox) []jobctx.ToolName {
	out := make([]jobctx.ToolName, len(tools))
	for i, t := range tools {
		out[i] = t.info.Name
	}
	return out
}
