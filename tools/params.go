package tools

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// An object is decoded JSON parameters.
type object = map[string]any

func decode(raw json.RawMessage) (object, error) {
	params := object{}
	if len(bytes.TrimSpace(raw)) == 0 {
		return params, nil
	}
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.UseNumber()
	if err := dec.Decode(&params); err != nil || dec.More() {
		return nil, errors.New("they are not one JSON object")
	}
	if params == nil {
		params = object{}
	}
	if nestsBeyond(params, maxNesting) {
		return nil, fmt.Errorf("they are nested more than %d levels deep: flatten them", maxNesting)
	}
	return params, nil
}

// maxNesting bounds the levels of objects and arrays in parameters.
const maxNesting = 100

// nestsBeyond reports whether a decoded value has more levels than given.
func nestsBeyond(value any, levels int) bool {
	var members []any
	switch v := value.(type) {
	case object:
		members = slices.Collect(maps.Values(v))
	case []any:
		members = v
	default:
		return false
	}
	return levels == 0 || slices.ContainsFunc(members, func(member any) bool { return nestsBeyond(member, levels-1) })
}

// normalise coerces and validates parameters, and returns their one canonical form.
func (t *Tool) normalise(params object) (json.RawMessage, error) {
	schema := t.info.Schema
	coerce(params, schema)
	if err := t.schema.Validate(plainNumbers(params)); err != nil {
		names := strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", ")
		return nil, fmt.Errorf("%s (%s takes: %s)",
			strings.TrimPrefix(err.Error(), "validating root: "), t.info.Name, names)
	}
	return json.Marshal(params)
}

// coerce turns a value into the type that its schema wants, where there is only one way to read it.
func coerce(value any, schema *jsonschema.Schema) any {
	if schema == nil {
		return value
	}
	wants := func(kind string) bool { return schema.Type == kind || slices.Contains(schema.Types, kind) }
	switch v := value.(type) {
	case object:
		for key, member := range v {
			if member == nil && schema.Properties[key] != nil && !slices.Contains(schema.Required, key) &&
				!takesNull(schema.Properties[key]) {
				delete(v, key) // models send null for what they leave out
			} else {
				v[key] = coerce(member, cmp.Or(schema.Properties[key], schema.AdditionalProperties))
			}
		}
	case []any:
		for i := range v {
			v[i] = coerce(v[i], schema.Items)
		}
	case json.Number:
		if wants("string") && !wants("number") && !wants("integer") {
			return v.String()
		}
	case bool:
		if wants("string") && !wants("boolean") {
			return strconv.FormatBool(v)
		}
	case string:
		if wants("string") || schema.Type == "" && schema.Types == nil {
			return v
		}
		if wants("boolean") {
			v = strings.ToLower(v)
		}
		if wrapped, err := decode([]byte(`{"v":` + v + `}`)); err == nil && len(wrapped) == 1 {
			if _, text := wrapped["v"].(string); !text {
				return coerce(wrapped["v"], schema)
			}
		}
	}
	return value
}

// plainNumbers is for the validator, which takes a json.Number for a string.
func plainNumbers(value any) any {
	return template.Walk(value, func(leaf any) any {
		if number, ok := leaf.(json.Number); ok {
			if f, err := number.Float64(); err == nil {
				return f
			}
		}
		return leaf
	})
}

// fill expands the templates in a step's parameters, in one pass over the routine's own text.
func (t *Tool) fill(with json.RawMessage, values execution.Values, secret func(name string) string) (object, error) {
	params, err := decode(with)
	for key, member := range params {
		isShellText := key == "command" && t.info.Name == "shell" || key == "until" && t.subTools != nil
		params[key], err = template.MapTexts(member, func(text string) (string, error) {
			if isShellText && template.Has(text) {
				return text, errors.New("a ${{ … }} in shell text would make data into code; pass it through env")
			}
			return template.Expand(text, func(ref template.Ref) (template.Value, error) {
				switch {
				case ref.Kind != template.SecretRef:
					return values(ref)
				case key != t.secretParam:
					return "", fmt.Errorf("%s may stand only in http headers; give a shell step `secrets: [%s]`",
						ref, ref.Name)
				}
				return secret(ref.Name), nil
			})
		})
		if err != nil {
			break
		}
	}
	return params, err
}

// fillEnv expands the templates in a step's env, and lays it over variables that are data.
func fillEnv(data, env jobctx.Vars, values execution.Values) (filled jobctx.Vars, err error) {
	filled = maps.Clone(env)
	if len(data) > 0 {
		filled = maps.Clone(data)
	}
	for name, text := range env {
		filled[name], err = template.Expand(text, func(ref template.Ref) (template.Value, error) {
			if ref.Kind == template.SecretRef {
				return "", fmt.Errorf("%s may not stand in env; give the step `secrets: [%s]`", ref, ref.Name)
			}
			return values(ref)
		})
		if err != nil {
			return nil, fmt.Errorf("env %s: %w", name, err)
		}
	}
	return filled, nil
}

// takesNull reports whether null is a value of a schema's, and so may mean more than a parameter left out.
func takesNull(schema *jsonschema.Schema) bool {
	switch {
	case schema.Type != "" || schema.Types != nil:
		return schema.Type == "null" || slices.Contains(schema.Types, "null")
	case schema.Enum != nil:
		return slices.Contains(schema.Enum, nil)
	case schema.AnyOf != nil || schema.OneOf != nil:
		return slices.ContainsFunc(slices.Concat(schema.AnyOf, schema.OneOf), takesNull)
	}
	return schema.Ref == "" && schema.AllOf == nil && schema.Not == nil && schema.Const == nil
}
