package dryrun

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

const (
	// maxFollowed bounds the steps of other routines in one check, since each step can lead to many.
	maxFollowed = 2000
	// maxItemsChecked bounds the items of one step that are decided.
	maxItemsChecked = 200
)

// A walk is one check of a routine, and of those that it starts.
type walk struct {
	*Checker
	result resource.Check
	// known has the routines that a step could start. It is nil if the routine starts none by name.
	known    map[string]resource.Routine
	followed int
}

// Check decides every step of a routine, and of the routines that it starts.
func (c *Checker) Check(ctx context.Context, req resource.CheckRequest) (resource.Check, error) {
	job, err := c.job(ctx, req.Routine, req.Inputs)
	if err != nil {
		return resource.Check{}, err
	}
	w := &walk{Checker: c, result: resource.Check{Overrides: job.Plan.Overrides}}
	if err := w.checkLinks(ctx, req); err != nil {
		return resource.Check{}, err
	}
	w.checkJob(ctx, job)
	w.warn(c.unusable(ctx, w.result.Steps)...)
	if w.followed > maxFollowed {
		w.warn(fmt.Sprintf("only the first %d steps of the routines that it starts were checked", maxFollowed))
	}
	return w.result, nil
}

// checkLinks reads the routines that the checked one may lead to, and finds what is wrong with how it does.
func (w *walk) checkLinks(ctx context.Context, req resource.CheckRequest) error {
	r := req.Routine
	if len(r.Steps) == 0 {
		stored, err := routines.Find(ctx, w.store, r.Name)
		if err != nil {
			return err
		}
		r = stored.Routine
	}
	if len(routines.Links(&r)) == 0 {
		return nil
	}
	stored, err := w.store.Routines(ctx)
	if err != nil {
		return err
	}
	w.known = map[string]resource.Routine{}
	for _, s := range stored {
		if s.Paused != resource.Removed {
			w.known[s.Name] = s
		}
	}
	given := append(slices.Clip(req.Beside), r)
	for _, g := range given {
		s := w.known[g.Name] // storing it keeps its overrides and its pause
		s.Routine = g
		w.known[g.Name] = s
	}
	if fault := routines.NewGraph(stored, given...).Faults(r.Name)[r.Name]; fault != nil {
		w.fault(fault.Error())
	}
	w.checkNames(&r)
	return nil
}

func (w *walk) checkNames(r *jobctx.Routine) {
	for _, link := range routines.Links(r) {
		if named, ok := w.known[link.Named()]; !ok {
			w.fault(link.Unknown())
		} else if named.Paused != "" && !link.After {
			w.warn(fmt.Sprintf("%s: %v", link.Place, routines.Stopped(&named)))
		}
	}
}

func (w *walk) fault(text string) { w.result.Faults = distinct.Append(w.result.Faults, text) }

func (w *walk) warn(texts ...string) {
	w.result.Warnings = distinct.Append(w.result.Warnings, texts...)
}

func (w *walk) checkJob(ctx context.Context, job jobctx.Job) {
	var secrets []string
	for i := range job.Plan.AllSteps() {
		if len(job.Plan.Ancestors) > 0 {
			if w.followed++; w.followed > maxFollowed {
				return
			}
		}
		step, values := w.checkStep(ctx, job, i)
		w.result.Steps = append(w.result.Steps, step)
		secrets = append(secrets, step.Scopes.Secrets...)
		if step.Tool == jobctx.RunTool && step.Action != jobctx.Deny {
			w.checkChild(ctx, job, i, step.Summary, values)
		}
	}
	w.warn(w.missing(ctx, job.Plan.Workspace, secrets)...)
}

// checkStep decides a step. If its items are known, it decides them, and returns the strictest with its values.
func (w *walk) checkStep(ctx context.Context, job jobctx.Job, index int) (resource.CheckedStep, execution.Values) {
	step, unknown := job.Plan.StepAt(index), false
	checked := resource.CheckedStep{
		Routine: job.Routine, Step: index + 1, ID: step.ID,
		Finally: index >= len(job.Plan.Steps), ForEach: step.ForEach != nil, Callers: job.Plan.Callers(),
	}
	if len(checked.Callers) > 0 {
		checked.File, checked.Scratch = job.Plan.File, job.Plan.Workspace == ""
	}
	var chosen execution.Values
	for _, values := range valuesOfItems(step, standIns(job, &unknown), &unknown) {
		e := w.host.ExplainStep(ctx, job, index, values, time.Now())
		if chosen == nil || strictness(e.Action) > strictness(checked.Action) {
			checked.Explanation, chosen = e, values
		}
	}
	// Only the main parameter is matched or scoped, and shell text holds no templates.
	e := &checked.Explanation
	checked.Depends = unknown && slices.Contains(e.Tools, e.Tool) && e.Tool != "shell" &&
		(strings.Contains(e.Summary, "{") || e.Rule == "invalid call") && e.Requirement != jobctx.Never
	return checked, chosen
}

func strictness(a jobctx.Action) int {
	return slices.Index([]jobctx.Action{jobctx.Allow, jobctx.Ask, jobctx.Deny}, a)
}

// valuesOfItems returns the values for each of a step's items that is known to run, or else just those given.
func valuesOfItems(step *jobctx.Step, values execution.Values, unknown *bool) (each []execution.Values) {
	var items []template.Value
	if step.ForEach != nil {
		items, _ = template.Items(step.ForEach, values) // then none is known
	}
	if *unknown {
		items = nil
	}
	for _, item := range items[:min(len(items), maxItemsChecked)] {
		withItem := func(ref template.Ref) (template.Value, error) {
			if ref.Kind == template.ItemRef {
				return item, nil
			}
			return values(ref)
		}
		if step.If.Expression != "" {
			if holds, err := template.Holds(step.If.Expression, withItem); err == nil && !holds {
				continue
			}
		}
		each = append(each, withItem)
	}
	if each == nil {
		return []execution.Values{values}
	}
	return each
}

// checkChild checks the routine that a step starts, under the layers that it would inherit.
func (w *walk) checkChild(ctx context.Context, parent jobctx.Job, index int, name string, values execution.Values) {
	ancestors := slices.Concat([]jobctx.Ancestor{w.host.AsAncestor(parent, index)}, parent.Plan.Ancestors)
	r, known := w.known[name]
	cyclic := slices.ContainsFunc(ancestors, func(a jobctx.Ancestor) bool { return a.Routine == name })
	if !known || cyclic || len(ancestors) >= jobctx.MaxLevels { // checkLinks has said so, or the name is a template
		return
	}
	step := parent.Plan.StepAt(index)
	child, err := routines.NewJob(&r.Routine, r.Overrides, routines.Request{Inputs: childInputs(step, values)})
	if err != nil {
		w.fault(strings.TrimPrefix(step.Source+": ", ": ") + err.Error())
		return
	}
	child.Plan.Ancestors, child.ToolsVersion = ancestors, parent.ToolsVersion
	w.checkNames(&r.Routine)
	w.checkJob(ctx, child)
}

// childInputs returns the inputs that a step gives. One that is known only at run time is empty.
func childInputs(step *jobctx.Step, values execution.Values) jobctx.Vars {
	var params struct{ Inputs map[string]json.RawMessage }
	_ = json.Unmarshal(step.With, &params) // the gate has accepted them
	inputs := jobctx.Vars{}
	for name, raw := range params.Inputs {
		text, known := string(raw), true
		_ = json.Unmarshal(raw, &text) // a number stays as it is written
		text, _ = template.Expand(text, func(ref template.Ref) (template.Value, error) {
			value, err := values(ref)
			known = known && err == nil
			return value, err
		})
		if inputs[name] = ""; known {
			inputs[name] = text
		}
	}
	return inputs
}
