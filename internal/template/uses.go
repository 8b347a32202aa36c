package template

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/remit-run/remit/jobctx"
)

// UsedBy returns what a step's condition, for_each, parameters and env refer to.
// It passes over a broken template, which fails its step.
func UsedBy(step *jobctx.Step) []Ref {
	refs := slices.Concat(UsedByCondition(step.If), RefsInJSON(step.ForEach), RefsInJSON(step.With))
	for _, text := range step.Env {
		more, _ := Refs(text)
		refs = append(refs, more...)
	}
	return refs
}

// UsedByCondition returns what a step's `if` refers to.
func UsedByCondition(c jobctx.Condition) (refs []Ref) {
	if c.Step != "" {
		return []Ref{{StepRef, c.Step, Field(c.State)}}
	}
	if c.Expression != "" {
		refs, _ = ConditionRefs(c.Expression)
	}
	return refs
}

// RefsInJSON returns what the templates in a JSON value's texts refer to.
func RefsInJSON(raw json.RawMessage) (refs []Ref) {
	if !bytes.Contains(raw, []byte(opening)) {
		return nil
	}
	value, _ := ParseJSON(string(raw))
	_, _ = MapTexts(value, func(text string) (string, error) {
		more, _ := Refs(text)
		refs = append(refs, more...)
		return text, nil
	})
	return refs
}

// StepsUsedBy returns the ids of the steps that a step refers to.
func StepsUsedBy(step jobctx.Step) (ids []string) {
	for _, ref := range UsedBy(&step) {
		if ref.Kind == StepRef {
			ids = append(ids, ref.Name)
		}
	}
	return ids
}

// RoutineRunBy returns the routine that a step starts. It is empty if there is none, or a template names it.
func RoutineRunBy(step *jobctx.Step) string {
	var params struct {
		Routine string `json:"routine"`
	}
	if step.Tool != jobctx.RunTool || json.Unmarshal(step.With, &params) != nil || Has(params.Routine) {
		return ""
	}
	return params.Routine
}
