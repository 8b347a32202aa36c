package config

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/internal/document"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

const maxShellText = 100 << 10

// A parameter is one of a tool's, by the tool's name for it.
type parameter struct {
	name string
	value
}

func parametersOf(v value) []parameter {
	parameters := make([]parameter, len(v.Pairs))
	for i, pair := range v.Pairs {
		parameters[i] = parameter{pair.Key, v.entry(pair)}
	}
	return parameters
}

// A call turns a step's parameters into values for encoding/json, with the types that the tool's schema wants.
type call struct{ tool jobctx.ToolName }

// object converts the parameters that stand at a path, which is empty for the call's own.
func (c call) object(v value, given []parameter, schema *jsonschema.Schema, path []string) map[string]any {
	schema = cmp.Or(schema, &jsonschema.Schema{})
	// The gate would refuse an extra parameter, or ignore it. Either way it is a mistake.
	closed := schema.AdditionalProperties == nil && schema.Properties != nil && schema.PatternProperties == nil ||
		schema.AdditionalProperties != nil && schema.AdditionalProperties.Not != nil
	converted, misspelt := map[string]any{}, false
	for _, p := range given {
		property, known := schema.Properties[p.name]
		if !known && closed {
			p.unknown("parameter", p.name, slices.Sorted(maps.Keys(schema.Properties)))
			misspelt = true
			continue
		}
		if !known {
			property = schema.AdditionalProperties
		}
		if _, repeated := converted[p.name]; repeated {
			p.fail("this parameter is given twice: keep one")
		}
		if !known || !p.Empty() || wants(property, "string") {
			converted[p.name] = c.convert(p.value, property, append(slices.Clip(path), p.name))
		}
	}
	for _, name := range schema.Required {
		if _, ok := converted[name]; !ok && !misspelt {
			v.fail("%s needs the parameter %q: add it under with", c.tool, name)
		}
	}
	return converted
}

func wants(schema *jsonschema.Schema, kind string) bool {
	return schema != nil && (schema.Type == kind || slices.Contains(schema.Types, kind))
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,2})?$`)

func (c call) convert(v value, schema *jsonschema.Schema, path []string) any {
	schema = cmp.Or(schema, &jsonschema.Schema{})
	free := schema.Type == "" && schema.Types == nil
	switch {
	case v.Kind == document.Map && (free || wants(schema, "object")):
		return c.object(v, parametersOf(v), schema, path)
	case v.Kind == document.List && free,
		wants(schema, "array") && (v.Kind != document.Scalar || !wants(schema, "string")):
		list := []any{}
		for _, item := range v.items() {
			list = append(list, c.convert(item, schema.Items, path))
		}
		return list
	case wants(schema, "object") && !wants(schema, "string"):
		v.is(document.Map)
		return nil
	case !v.is(document.Scalar):
		return nil
	case wants(schema, "string") || strings.Contains(v.Text, "${{") || free && v.Quoted || c.isShellText(path):
		return c.text(v, schema, path)
	case wants(schema, "boolean") || free && (strings.EqualFold(v.Text, "true") || strings.EqualFold(v.Text, "false")):
		return boolean.read(v)
	case jsonNumber.MatchString(v.Text):
		return json.Number(v.Text)
	case free && v.Null():
		return nil
	case !free:
		v.fail("%.40q is not a number", v.Text)
	}
	return c.text(v, schema, path)
}

func (c call) isShellText(path []string) bool {
	return len(path) == 1 && (c.tool == "shell" && path[0] == "command" ||
		(c.tool == "agent" || c.tool == "build_software") && path[0] == "until")
}

func (c call) text(v value, schema *jsonschema.Schema, path []string) string {
	s := anyText.read(v)
	hasTemplate := strings.Contains(s, "${{")
	switch {
	case c.isShellText(path) && hasTemplate:
		v.fail(`shell text takes no ${{ }}, so that data never becomes code: set it under env: and write "$NAME"`)
	case c.isShellText(path) && len(s) > maxShellText:
		v.fail("the shell text has %d bytes, over the limit of 100 KiB: move it to a script file", len(s))
	case hasTemplate:
		v.checkTemplate(c.tool == "http" && len(path) == 2 && path[0] == "headers")
	case schema.Enum != nil:
		var choices []string
		for _, choice := range schema.Enum {
			if word, ok := choice.(string); ok {
				choices = append(choices, word)
			}
		}
		if i := slices.IndexFunc(choices, func(word string) bool { return strings.EqualFold(word, s) }); i < 0 {
			v.unknown("value", s, choices)
		} else if !slices.Contains(choices, s) {
			return choices[i]
		}
	}
	return s
}

// templated is text in which inputs and outputs are filled in.
var templated = then(anyText, func(v value, s string) string {
	v.checkTemplate(false)
	return s
})

func (v value) checkTemplate(mayUseSecrets bool) {
	refs, err := template.Refs(v.Text)
	v.checkRefs(refs, err, mayUseSecrets)
}

// checkRefs reports an expression that did not compile, or that refers to what is not there.
func (v value) checkRefs(refs []template.Ref, err error, mayUseSecrets bool) {
	for _, ref := range refs {
		switch ref.Kind {
		case template.InputRef:
			if len(v.loader.inputs) == 0 {
				v.fail("unknown input %.80q: declare it under inputs, with a default", ref.Name)
			} else if !slices.Contains(v.loader.inputs, ref.Name) {
				v.unknown("input", ref.Name, v.loader.inputs)
			}
		case template.StepRef:
			v.earlierStep(ref.Name)
		case template.ItemRef:
			if !v.loader.hasItem {
				v.fail("there is no item here: it exists in a step with for_each, outside that key itself")
			}
		case template.JobRef:
			if !v.loader.inFinally && (ref.Name == template.JobState || ref.Name == template.JobReason) {
				v.fail("%s is known only in finally: move the step there", ref.Path())
			}
		case template.StateRef:
			inputNames.check(v, ref.Name)
		case template.SecretRef:
			variableNames.check(v, ref.Name)
			if !mayUseSecrets {
				v.fail("a secret is filled in only in http headers: list it in the step's secrets, "+
					"and a command sees it as $%.80s", ref.Name)
			}
		}
	}
	if err != nil {
		v.fail("%.300v", err)
	}
}
