package config

import (
	"encoding/json"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/tools"
)

// RoutineSchema returns a JSON Schema of routine files, for editors. It offers enumerated values in lower case only.
func RoutineSchema(known []tools.Info) ([]byte, error) {
	return encodeSchema("routine", routineForm.schema(known))
}

// PolicySchema is RoutineSchema for policy files.
func PolicySchema(known []tools.Info) ([]byte, error) {
	return encodeSchema("policy", policyForm.schema(known))
}

func encodeSchema(title string, schema *jsonschema.Schema) ([]byte, error) {
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "Remit "+title
	data, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("write the %s schema: %w", title, err)
	}
	return append(data, '\n'), nil
}
