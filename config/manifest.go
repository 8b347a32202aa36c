package config

import (
	"encoding/json"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/internal/document"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/tools"
)

// ParseManifest reads a built tool's remit-tool.yaml. An invalid one gives an *Error, or several joined.
func ParseManifest(data []byte) (tools.Manifest, error) {
	return load(data, resource.ManifestFile, nil, manifestForm)
}

type manifest = tools.Manifest

var manifestForm = then(object(func(m *manifest) []field {
	return []field{
		editorKey(),
		key("description", "What the tool does, for people and models.", text, &m.Description).needed(),
		key("command", "Shell text. It gets the parameters as JSON on stdin, and its stdout is the result.",
			text, &m.Command).needed(),
		key("parameters", "The JSON Schema of the parameters, an object.", jsonObject, &m.Parameters).needed(),
		key("example", "Parameters with which the tool can be tried.", jsonObject, &m.Example),
		key("approval", "A further limit on each call.", contextForm(true), &m.Approval),
	}
}), checkManifest)

var jsonObject = form[json.RawMessage]{schema: typed("object"), read: func(v value) json.RawMessage {
	if !v.is(document.Map) {
		return nil
	}
	encoded, _ := json.Marshal(call{}.convert(v, nil, nil)) // its numbers have been checked
	return encoded
}}

func checkManifest(v value, m manifest) manifest {
	if command, _ := v.get("command"); strings.Contains(m.Command, "${{") || len(m.Command) > maxShellText {
		command.fail(
			"shell text takes no ${{ }}, and at most 100 KiB: read the parameters from stdin, in a file of the tool's")
	}
	parameters, _ := v.get("parameters")
	var schema jsonschema.Schema
	var resolved *jsonschema.Resolved
	err := json.Unmarshal(m.Parameters, &schema)
	if err == nil {
		resolved, err = schema.Resolve(nil)
	}
	switch {
	case err != nil:
		parameters.fail("this is no JSON Schema: %v", err)
	case schema.Type != "object":
		parameters.fail("the parameters are an object: write type: object, and list them under properties")
	case m.Example != nil:
		var example map[string]any
		_ = json.Unmarshal(m.Example, &example) // jsonObject wrote it
		if err := resolved.Validate(example); err != nil {
			given, _ := v.get("example")
			given.fail("it does not fit the parameters: %v", err)
		}
	}
	return m
}
