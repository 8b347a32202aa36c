package jobctx

import (
	"slices"
	"time"
)

// The tools behind the steps `run`, `wait`, `approve`, `notify` and `remember`.
const (
	RunTool      ToolName = "run_routine"
	WaitTool     ToolName = "wait"
	ApproveTool  ToolName = "approve"
	NotifyTool   ToolName = "notify"
	RememberTool ToolName = "remember"
)

// The bounds of a workflow.
const (
	// MaxItems is the most items in one for_each.
	MaxItems = 10_000
	// MaxLevels is the most jobs in one line of descent, the topmost included.
	MaxLevels = 8
	// MaxDescendants is the most jobs that one job may start, directly or through others.
	MaxDescendants = 10_000
)

// A BashMode says how bash runs a routine's shell text. The zero value is bash's own default.
type BashMode string

// StrictBash ends shell text at the first command that fails, also inside a pipeline.
const StrictBash BashMode = "strict"

// Expectations say when people are to be told that a routine is not doing its work. Zero fields expect nothing.
type Expectations struct {
	// SuccessEvery is the longest time without a job that succeeds.
	SuccessEvery Duration `json:"success_every,omitzero"`
	// FinishWithin is the longest time from a job's making to its end.
	FinishWithin Duration `json:"finish_within,omitzero"`
}

// AllSteps returns the steps, followed by those of finally. A step's index in it is what its Position counts.
func (w *Work) AllSteps() []Step {
	if len(w.Finally) == 0 {
		return w.Steps
	}
	return slices.Concat(w.Steps, w.Finally)
}

// StepAt returns the step at an index of AllSteps, or nil.
func (w *Work) StepAt(index int) *Step {
	switch after := index - len(w.Steps); {
	case index < 0 || after >= len(w.Finally):
		return nil
	case after >= 0:
		return &w.Finally[after]
	}
	return &w.Steps[index]
}

// A Caller is a job that started another, and the step in which it did.
type Caller struct {
	Job     JobID    `json:"job,omitzero"`
	Routine string   `json:"routine"`
	Step    Position `json:"step,omitzero"`
}

// String names the caller for a person.
func (c Caller) String() string {
	if c.Job == "" {
		return c.Routine
	}
	return c.Routine + " (job " + string(c.Job) + ")"
}

// An Ancestor is a caller with all that bound it at its call, but for the policy of the worker that ran it.
// The same binds every job that the call causes.
type Ancestor struct {
	Caller
	// Workspace is the one that it names. Empty means a scratch folder.
	Workspace string   `json:"workspace,omitzero"`
	Approval  *Context `json:"approval,omitzero"`
	// Policy is the stored policy that it was started under.
	Policy *Context `json:"policy,omitzero"`
	Limits []Limit  `json:"limits,omitzero"`
	// ElevatedUntil is as in Overrides.
	ElevatedUntil time.Time `json:"elevated_until,omitzero"`
	// Budget is shared with its descendants. Used is what its own models had taken of it.
	Budget Budget `json:"budget,omitzero"`
	Used   Usage  `json:"used,omitzero"`
	// Lock is shared with its descendants.
	Lock string `json:"lock,omitzero"`
}

// A Limit is a context that narrowed an ancestor's call: an override, its step's, or a calling tool's.
type Limit struct {
	Layer   LayerName `json:"layer"`
	Context *Context  `json:"context"`
	// Own is the tool of the step that has the limit, which counts as listed.
	Own ToolName `json:"own,omitzero"`
}

// Contexts returns every context that the ancestor hands down. Some may be nil.
func (a *Ancestor) Contexts() []*Context {
	all := []*Context{a.Approval, a.Policy}
	for _, limit := range a.Limits {
		all = append(all, limit.Context)
	}
	return all
}

// Callers returns the jobs that led to this one, its parent first.
func (p *Plan) Callers() (callers []Caller) {
	for i := range p.Ancestors {
		callers = append(callers, p.Ancestors[i].Caller)
	}
	return callers
}

// Confine keeps the job from starting routines that none of some patterns match. With nil it changes nothing.
func (p *Plan) Confine(patterns []string) {
	if patterns != nil && !slices.ContainsFunc(p.Reaches, func(r []string) bool { return slices.Equal(r, patterns) }) {
		p.Reaches = append(slices.Clip(p.Reaches), patterns)
	}
}
