package config

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/internal/document"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// linkedRoutine is the name of another routine.
var linkedRoutine = then(routineName, func(v value, name string) string {
	v.loader.links = append(v.loader.links, v)
	return name
})

var expectForm = object(func(e *jobctx.Expectations) []field {
	return []field{
		key("success_every", "The longest time without a job that succeeds.", period, &e.SuccessEvery),
		key("finish_within", "The longest time from a job's making to its end.", period, &e.FinishWithin),
	}
})

var bashForm = then(oneOf(jobctx.StrictBash, "default"), func(_ value, mode jobctx.BashMode) jobctx.BashMode {
	if mode == jobctx.StrictBash {
		return mode
	}
	return ""
})

var envForm = mapOf[jobctx.Vars](variableNames, templated)

var routineEnvForm = then(envForm, func(v value, env jobctx.Vars) jobctx.Vars {
	v.loader.env = env
	return env
})

var finallyForm = form[[]step]{optional: true, schema: stepsForm.schema, read: func(v value) []step {
	if v.Kind == document.List && len(v.Items) == 0 {
		return nil
	}
	v.loader.inFinally = true
	return stepsForm.read(v)
}}

// describeExtension tells an editor of the keys that are ignored, and that steps may come from a base.
func describeExtension(schema *jsonschema.Schema, _ []tools.Info) {
	schema.PatternProperties = map[string]*jsonschema.Schema{"^" + ignoredPrefix: {}}
	schema.AnyOf = []*jsonschema.Schema{{Required: schema.Required}, {Required: []string{"extends"}}}
	schema.Required = nil
}

// plainCondition is one word of an earlier step, such as build.failed.
var plainCondition = regexp.MustCompile(`^([\pL\pM\pN_-]+)\.(\w+)$`)

var conditionForm = then(text, func(v value, s string) jobctx.Condition {
	match := plainCondition.FindStringSubmatch(s)
	roots := []template.RefKind{
		template.InputRef, template.StepRef, template.ItemRef, template.StateRef, template.JobRef,
	}
	if match == nil || slices.Contains(roots, template.RefKind(match[1])) &&
		!slices.Contains(v.loader.steps, match[1]) {
		refs, err := template.ConditionRefs(s)
		v.checkRefs(refs, err, false)
		return jobctx.Condition{Expression: s}
	}
	id, state := match[1], strings.ToLower(match[2])
	v.earlierStep(id)
	states := []string{string(jobctx.Succeeded), string(jobctx.Failed), string(jobctx.Skipped)}
	if !slices.Contains(states, state) {
		v.unknown("state", state, states)
	}
	return jobctx.Condition{Step: id, State: jobctx.State(state)}
})

var whenForm = then(text, func(v value, s string) string {
	refs, err := template.ConditionRefs(s)
	if i := slices.IndexFunc(refs, func(ref template.Ref) bool { return ref.Kind != template.InputRef }); i >= 0 {
		v.fail("%s is not known before there is a job: use inputs.event, or fromJSON(inputs.body)", refs[i].Path())
	} else {
		v.checkRefs(refs, err, false)
	}
	return s
})

var forEachForm = form[json.RawMessage]{schema: typed("array", "string"), read: func(v value) json.RawMessage {
	before := len(v.loader.faults)
	defer func() { v.loader.hasItem = true }() // for the step's other keys, which are read after this one
	if v.Kind == document.Map || v.Kind == document.Scalar && !template.Has(v.Text) && !strings.Contains(v.Text, "\n") {
		v.fail("this is no list: write one, as in [a, b], or a template such as ${{ steps.ID.json }}")
		return nil
	}
	forEach, _ := json.Marshal(literal(v)) // its numbers are whole, so it encodes
	if len(v.loader.faults) == before && len(template.RefsInJSON(forEach)) == 0 {
		if _, err := template.Items(forEach, nil); err != nil {
			v.fail("%v", err)
		}
	}
	return forEach
}}

var wholeNumber = regexp.MustCompile(`^(0|-?[1-9]\d{0,17})$`)

// literal converts data that a file gives. Only true, false and whole numbers are not text, so that 1.20 stays 1.20.
func literal(v value) template.Value {
	switch {
	case v.Kind == document.List:
		list := []template.Value{}
		for _, item := range v.items() {
			list = append(list, literal(item))
		}
		return list
	case v.Kind == document.Map:
		members := map[string]template.Value{}
		for _, pair := range v.Pairs {
			members[pair.Key] = literal(v.entry(pair))
		}
		return members
	case !v.Quoted && (wholeNumber.MatchString(v.Text) || v.Text == "true" || v.Text == "false"):
		return json.RawMessage(v.Text)
	}
	return templated.read(v)
}

// plainReference is a template that always has a value.
var plainReference = regexp.MustCompile(`\$\{\{\s*((inputs|secrets)\.[\w-]+|steps\.[^.\s]+\.output)\s*\}\}`)

// dependsOnValues reports whether a step can turn out to be wrong when it runs, for what its values then are.
func dependsOnValues(s *step) bool {
	texts := string(s.With)
	for _, text := range s.Env {
		texts += text
	}
	return s.ForEach != nil || s.If.Expression != "" || template.Has(plainReference.ReplaceAllString(texts, "")) ||
		s.Tool == jobctx.RunTool || s.Tool == jobctx.WaitTool || s.Tool == jobctx.RememberTool
}
