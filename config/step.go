package config

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/internal/document"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// A shorthand is a key that names a tool and gives its main parameter. Other parameters may stand beside it.
type shorthand struct {
	tool, main string
	beside     []string
}

var shorthands = []shorthand{
	{"shell", "command", []string{"stdin"}},
	{"agent", "prompt", []string{"until", "model", "protect", "output", "max_output", "effort"}},
}

type step = jobctx.Step

// callKey declares a key that readCall reads, once the tool is known.
func callKey(name, doc string, schema func([]tools.Info) *jsonschema.Schema) field[step] {
	return key(name, doc, form[string]{schema: schema, read: func(value) string { return "" }}, func(*step) *string {
		return new(string)
	})
}

var stepKeys = object(
	key("id", "A name by which later steps refer to this one.", idNames.form(), func(s *step) *string { return &s.ID }),
	key("if", "Runs the step only if an earlier one ended so: ID.succeeded, ID.failed or ID.skipped.", conditionForm,
		func(s *step) *jobctx.Condition { return &s.If }),
	callKey("shell", "Text to run in bash. Short for tool: shell.", text.schema),
	callKey("stdin", "Beside shell: the command's input.", anyText.schema),
	callKey("agent", "A prompt for a model that may call tools. Short for tool: agent.", text.schema),
	callKey("until", "Beside agent: shell text that must succeed for the work to count as done.", text.schema),
	callKey("model", "Beside agent: the model, in place of the routine's.", text.schema),
	callKey("protect", "Beside agent: globs of files that are put back if the model changes them.", listOf(text).schema),
	callKey("output", "Beside agent: a JSON Schema that the model's answer must fit.", typed("object")),
	callKey("max_output", "Beside agent: the most tokens of one reply, thinking included.", typed("integer", "string")),
	callKey("effort", "Beside agent: the reasoning effort, such as low, medium or high.", text.schema),
	callKey("tool", "The tool to call.", text.described(offerTools).schema),
	callKey("with", "The tool's parameters.", typed("object", "null")),
	key("env", "Variables for the step's commands. Values may hold ${{ }}.",
		mapOf[jobctx.Vars](variableNames, templated), func(s *step) *jobctx.Vars { return &s.Env }),
	key("secrets", "Secrets to put in the step's environment.", listOf(variableNames.form()), func(s *step) *[]string {
		return &s.Secrets
	}),
	key("limit", "Narrows what this step may do. It has the keys of approval.", contextForm(true),
		func(s *step) **jobctx.Context { return &s.Limit }),
	key("timeout", "The call's running time, or none.", timeout, func(s *step) *jobctx.Duration { return &s.Timeout }),
	key("stop_grace", "How long a command has to end after SIGTERM, or after bash has exited. The default is 10s.",
		pointer(duration), func(s *step) **jobctx.Duration { return &s.StopGrace }),
	key("retries", "How often a failed call is tried again. A denial never is.", integer(0, 1000), func(s *step) *int {
		return &s.Retries
	}),
	key("backoff", "The wait before the first retry, which then doubles. The default is 1s.", period,
		func(s *step) *jobctx.Duration { return &s.Backoff }),
	key("may_fail", "Lets the job go on if the tool fails. It never covers a denial.", boolean, func(s *step) *bool {
		return &s.MayFail
	}),
).described(describeCalls)

var stepsForm = form[[]step]{schema: listOf(stepKeys).schema, read: func(v value) (steps []step) {
	items := v.items()
	if len(items) == 0 {
		v.fail("a routine needs at least one step")
	}
	if len(items) > maxSteps {
		items[maxSteps].fail("the routine has %d steps, over the limit of 1,000: split it", len(items))
		return nil
	}
	for _, item := range items {
		steps = append(steps, readStep(item))
	}
	return steps
}}

func readStep(v value) step {
	if v.Kind == document.Scalar && !v.Null() {
		name, rest, _ := strings.Cut(v.Text, ":")
		if !slices.Contains([]string{"shell", "agent", "tool", "id"}, name) || rest == "" {
			v.fail("a step needs a key that says what to do; did you mean shell: %.60q?", v.Text)
		} else {
			v.fail("a key needs a space after its colon; did you mean %s: %.60q?", name, strings.TrimSpace(rest))
		}
		return step{}
	}
	l := v.loader
	before := len(l.faults)
	s := stepKeys.read(v)
	readCall(v, &s, len(l.faults) > before)
	if id, _ := v.get("id"); slices.Contains(l.steps, s.ID) {
		id.fail("an earlier step has the id %q too: rename one", s.ID)
	} else if s.ID != "" {
		l.steps = append(l.steps, s.ID)
	}
	return s
}

// readCall reads a step's tool and parameters, in the general form or a short one.
func readCall(v value, s *step, faulty bool) {
	var named []string
	for _, name := range []string{"shell", "agent", "tool"} {
		if _, ok := v.get(name); ok {
			named = append(named, name)
		}
	}
	switch {
	case len(named) == 0 && faulty: // an unknown key may be the missing one
		return
	case len(named) == 0:
		v.fail("a step needs one of shell, agent and tool")
		return
	case len(named) > 1:
		second, _ := v.get(named[1])
		second.fail("this step already has %s: start another step with \"- \"", named[0])
		return
	}
	main, _ := v.get(named[0])
	name, before := text.read(main), len(v.loader.faults)
	if name == "" {
		return
	}
	var given []parameter
	for _, short := range shorthands {
		if short.tool == named[0] {
			name, given = short.tool, append(given, parameter{short.main, main})
		}
		for _, other := range short.beside {
			if beside, ok := v.get(other); ok && short.tool == named[0] {
				given = append(given, parameter{other, beside})
			} else if ok {
				beside.fail("it stands only beside %s; with tool, put it under with", short.tool)
			}
		}
	}
	with, ok := v.get("with")
	if ok && !with.Null() && with.is(document.Map) {
		given = append(given, parametersOf(with)...)
	}
	if strings.Contains(name, "*") {
		main.fail("a step names one tool, with no wildcard")
	}
	tool := main.tool(name)
	s.Tool = tool.Name
	if len(v.loader.faults) > before {
		return
	}
	encoded, err := json.Marshal(call{tool.Name}.object(with, given, tool.Schema, nil))
	if err != nil {
		with.fail("its parameters cannot be stored: %v", err)
	}
	s.With = encoded
}

var conditionForm = then(text, func(v value, s string) jobctx.Condition {
	id, state, ok := strings.Cut(s, ".")
	if !ok || strings.ContainsAny(state, ". ") {
		v.fail("%.80q is not a condition: write ID.succeeded, ID.failed or ID.skipped", s)
		return jobctx.Condition{}
	}
	v.earlierStep(id)
	states := []string{string(jobctx.Succeeded), string(jobctx.Failed), string(jobctx.Skipped)}
	state = strings.ToLower(state)
	if !slices.Contains(states, state) {
		v.unknown("state", state, states)
	}
	return jobctx.Condition{Step: id, State: jobctx.State(state)}
})

func (v value) earlierStep(id string) {
	if !slices.Contains(v.loader.steps, id) {
		v.unknown("earlier step", id, v.loader.steps)
	}
}

// describeCalls tells an editor which parameters go with which tool.
func describeCalls(schema *jsonschema.Schema, known []tools.Info) {
	schema.OneOf = []*jsonschema.Schema{
		{Required: []string{"shell"}}, {Required: []string{"agent"}}, {Required: []string{"tool"}},
	}
	for _, tool := range known {
		if tool.Schema == nil {
			continue
		}
		with := tool.Schema.CloneSchemas()
		with.ID, with.Schema = "", ""
		for name, p := range with.Properties { // a template may stand for any value, and a number for text
			with.Properties[name] = &jsonschema.Schema{
				Description: p.Description, AnyOf: []*jsonschema.Schema{p, text.schema(nil)},
			}
		}
		schema.AllOf = append(schema.AllOf, &jsonschema.Schema{
			If: &jsonschema.Schema{Required: []string{"tool"}, Properties: map[string]*jsonschema.Schema{
				"tool": {Enum: []any{string(tool.Name)}},
			}},
			Then: &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{"with": with}},
		})
	}
}
