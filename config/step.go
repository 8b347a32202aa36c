package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/internal/document"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

type step = jobctx.Step

// callKey declares a key that readCall reads, once the tool is known.
func callKey(name, doc string, schema func([]tools.Info) *jsonschema.Schema) field {
	return key(name, doc, form[string]{schema: schema, read: func(value) string { return "" }}, new(string))
}

var stepKeys = object(func(s *step) []field {
	return []field{
		key("id", "A name by which later steps refer to this one.", idNames.form(), &s.ID),
		key("for_each", "Makes the call for each item of a list, or of a template that gives a JSON array or lines.",
			forEachForm, &s.ForEach),
		key("parallel", "How many items run at once. The default is 1.", integer(1, jobctx.MaxItems), &s.Parallel),
		key("if", "Runs the step only if an expression is true, such as ID.failed or inputs.env == \"prod\".",
			conditionForm, &s.If),
		callKey("shell", "Text to run in bash. Short for tool: shell.", text.schema),
		callKey("stdin", "Beside shell: the command's input.", anyText.schema),
		callKey("agent", "A prompt for a model that may call tools. Short for tool: agent.", text.schema),
		callKey("until", "Beside agent: shell text that must succeed for the work to count as done.", text.schema),
		callKey("model", "Beside agent: the model, in place of the routine's.", text.schema),
		callKey("protect", "Beside agent: globs of files that are put back if the model changes them.",
			listOf(text).schema),
		callKey("output", "Beside agent: a JSON Schema that the model's answer must fit.", typed("object")),
		callKey("max_output", "Beside agent: the most tokens of one reply, thinking included.",
			typed("integer", "string")),
		callKey("effort", "Beside agent: the reasoning effort, such as low, medium or high.", text.schema),
		callKey("using", "Beside agent: a program to run in place of Remit's own agent, claude-code or codex.",
			text.schema),
		callKey("run", "A stored routine to start and wait for. Short for tool: run_routine.", text.schema),
		callKey("inputs", "Beside run: values for that routine's inputs.", envForm.schema),
		callKey("wait", "How long to park the job, such as 10m.", text.schema),
		callKey("approve", "A question that a person must approve before the job goes on.", text.schema),
		callKey("notify", "Text to send to the routine's targets.", text.schema),
		callKey("remember", "Values to keep for the routine's later jobs, which read them as state.KEY.",
			envForm.schema),
		callKey("tool", "The tool to call.", text.described(offerTools).schema),
		callKey("with", "The tool's parameters.", typed("object", "null")),
		key("env", "Variables for the step's commands. Values may hold ${{ }}.", envForm, &s.Env),
		key("secrets", "Secrets to put in the step's environment.", listOf(variableNames.form()), &s.Secrets),
		key("limit", "Narrows what this step may do. It has the keys of approval.", contextForm(true), &s.Limit),
		key("timeout", "The call's running time, or none.", timeout, &s.Timeout),
		key("stop_grace", "How long a command has to end after SIGTERM, or after bash has exited. The default is 10s.",
			pointer(duration), &s.StopGrace),
		key("retries", "How often a failed call is tried again. A denial never is.", integer(0, 1000), &s.Retries),
		key("backoff", "The wait before the first retry, which then doubles. The default is 1s.", period, &s.Backoff),
		key("may_fail", "Lets the job go on if the tool fails. It never covers a denial.", boolean, &s.MayFail),
	}
}).described(describeCalls)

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
		if !slices.Contains(callKeys, name) && name != "id" || rest == "" {
			v.fail("a step needs a key that says what to do; did you mean shell: %.60q?", v.Text)
		} else {
			v.fail("a key needs a space after its colon; did you mean %s: %.60q?", name, strings.TrimSpace(rest))
		}
		return step{}
	}
	l := v.loader
	before := len(l.faults)
	l.hasItem = false
	s := stepKeys.read(v)
	readCall(v, &s, len(l.faults) > before)
	if parallel, ok := v.get("parallel"); ok && !l.hasItem {
		parallel.fail("it stands only beside for_each")
	}
	for _, name := range []string{"env", "secrets"} {
		if lost, ok := v.get(name); ok && s.Tool == jobctx.RunTool {
			lost.fail("a child does not get its caller's %s: pass values under inputs, or set it in that routine", name)
		}
	}
	if len(l.env) > 0 && !isSteering(s.Tool) {
		own := s.Env
		s.Env = maps.Clone(l.env)
		maps.Copy(s.Env, own)
	}
	if dependsOnValues(&s) {
		s.Source = v.place()
	}
	if id, _ := v.get("id"); slices.Contains(l.steps, s.ID) {
		id.fail("an earlier step has the id %q too: rename one", s.ID)
	} else if s.ID != "" {
		l.steps = append(l.steps, s.ID)
	}
	return s
}

func (v value) earlierStep(id string) {
	if !slices.Contains(v.loader.steps, id) {
		v.unknown("earlier step", id, v.loader.steps)
	}
}

// describeCalls tells an editor which parameters go with which tool.
func describeCalls(schema *jsonschema.Schema, known []tools.Info) {
	for _, name := range callKeys {
		schema.OneOf = append(schema.OneOf, &jsonschema.Schema{Required: []string{name}})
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
