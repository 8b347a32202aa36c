package agent

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// maxName is the longest name of a function that every provider accepts.
const maxName = 64

var foreignRune = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// offer describes tools to a model, with their text passed through mask.
func offer(infos []tools.Info, mask func(string) string) ([]Function, error) {
	functions := make([]Function, 0, len(infos))
	for _, info := range infos {
		name := foreignRune.ReplaceAllString(strings.ReplaceAll(string(info.Name), ".", "__"), "_")
		if len(name) > maxName || slices.ContainsFunc(functions, func(f Function) bool { return f.Name == name }) {
			digest := sha256.Sum256([]byte(info.Name))
			name = fmt.Sprintf("%.*s_%x", maxName-9, name, digest[:4])
		}
		// Providers want a plain object at the top. The gate still validates against the whole schema.
		schema := info.Schema.CloneSchemas()
		schema.Schema, schema.Type, schema.Types = "", "object", nil
		schema.AnyOf, schema.OneOf, schema.AllOf, schema.Not, schema.Enum = nil, nil, nil, nil, nil
		if usesModel(info.Name) {
			delete(schema.Properties, "model")
		}
		if len(schema.Properties) == 0 {
			schema.Properties, schema.PropertyOrder = nil, nil
		}
		encoded, err := json.Marshal(schema)
		if err != nil {
			return nil, fmt.Errorf("describe %s: %w", info.Name, err)
		}
		if schema.Properties == nil {
			encoded = withMember(encoded, "properties", json.RawMessage(`{}`))
		}
		encoded = withoutBareSchemas(encoded)
		encoded = []byte(mask(string(encoded)))
		if json.Valid(encoded) { // it is not if a secret stood as a number
			functions = append(functions, Function{name, info.Name, mask(info.Description), encoded})
		}
	}
	return functions, nil
}

// usesModel reports whether a tool's model parameter chooses among the worker's models.
func usesModel(tool jobctx.ToolName) bool { return tool == "agent" || tool == "build_software" }

// withMember sets one member of a JSON object. Anything else comes back as it is.
func withMember(object json.RawMessage, name string, value json.RawMessage) json.RawMessage {
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil || members == nil {
		return object
	}
	members[name] = value
	encoded, _ := json.Marshal(members) // every member is JSON already
	return encoded
}

// toolNamed returns the gate's name for a function.
// One that was never offered goes to the gate too, which records its denial.
func toolNamed(functions []Function, name string) jobctx.ToolName {
	if i := slices.IndexFunc(functions, func(f Function) bool { return f.Name == name }); i >= 0 {
		return functions[i].Tool
	}
	if strings.HasPrefix(name, "mcp__") {
		name = strings.Replace(name, "__", ".", 2)
	}
	return jobctx.ToolName(name)
}

// offeredTools returns those of a call's gate, with give_up even if the job's layers leave it out.
// A model must always be able to say that it failed.
func offeredTools(call *tools.Call) []tools.Info {
	offered := call.Gate().Tools()
	if slices.ContainsFunc(offered, func(t tools.Info) bool { return t.Name == giveUpTool }) {
		return offered
	}
	return append(offered, tools.Info{
		Name: giveUpTool, Description: "Ends the step as a failure. Call it when you cannot do the task.",
		Schema: &jsonschema.Schema{
			Properties: map[string]*jsonschema.Schema{"reason": {Type: "string"}}, Required: []string{"reason"},
		},
	})
}

// withoutBareSchemas writes each schema that allows anything as {}. Ollama and llama.cpp refuse its other form, true.
func withoutBareSchemas(schema json.RawMessage) json.RawMessage {
	var members map[string]json.RawMessage
	var list []json.RawMessage
	switch {
	case string(schema) == "true":
		return json.RawMessage(`{}`)
	case json.Unmarshal(schema, &list) == nil:
		for i := range list {
			list[i] = withoutBareSchemas(list[i])
		}
		schema, _ = json.Marshal(list) // every item is JSON already
	case json.Unmarshal(schema, &members) == nil:
		for keyword, value := range members {
			switch keyword {
			case "properties", "patternProperties", "$defs", "definitions":
				var named map[string]json.RawMessage
				_ = json.Unmarshal(value, &named) // the validator has read it as an object
				for name := range named {
					named[name] = withoutBareSchemas(named[name])
				}
				members[keyword], _ = json.Marshal(named)
			case "items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not", "contains":
				members[keyword] = withoutBareSchemas(value)
			}
		}
		schema, _ = json.Marshal(members)
	}
	return schema
}
