package config

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v4"
)

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	for _, tt := range []struct {
		policy bool
		text   string
		valid  bool
	}{
		{false, strings.Replace(string(mustRead(t, "testdata/nightly.yaml")), "2027-06-30", "'2027-06-30'", 1), true},
		{false, "steps: {tool: count, with: {n: 1}}", true},
		{false, "name: x", false},
		{false, "overlap: never" + oneStep, false},
		{false, "approval: {rules: [{denny: shell}]}" + oneStep, false},
		{false, "steps: [{tool: echo, with: {}}]", false},
		{false, "steps: [{id: a}]", false},
		{true, wholePolicy, true},
		{true, "models: {other: {}}", false},
	} {
		describe := RoutineSchema
		if tt.policy {
			describe = PolicySchema
		}
		data, err := describe(testTools)
		var schema jsonschema.Schema
		if err != nil || json.Unmarshal(data, &schema) != nil {
			t.Fatal(err)
		}
		resolved, err := schema.Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		var instance any
		if err := yaml.Unmarshal([]byte(tt.text), &instance); err != nil {
			t.Fatal(err)
		}
		_, loadErr := parse(tt.text)
		if tt.policy {
			_, loadErr = loadPolicy(t, tt.text)
		}
		if err := resolved.Validate(instance); (err == nil) != tt.valid || (loadErr == nil) != tt.valid {
			t.Errorf("%.60q: the schema says %v, and the loader %v", tt.text, err, loadErr)
		}
	}
}

func TestTheManualCoversEveryKeyAndItsExamplesLoad(t *testing.T) {
	manual := string(mustRead(t, "../docs/routines.md")) + string(mustRead(t, "../docs/schedules.md"))
	var visit func(*jsonschema.Schema)
	visit = func(s *jsonschema.Schema) {
		for name, property := range s.Properties {
			if !strings.Contains(manual, "`"+name+"`") {
				t.Errorf("the manual does not mention %s", name)
			}
			visit(property)
		}
		for _, inner := range append(s.AnyOf, s.Items, s.AdditionalProperties) {
			if inner != nil {
				visit(inner)
			}
		}
	}
	visit(routineForm.schema(nil))
	visit(policyForm.schema(nil))
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual, -1) {
		if strings.Contains(block[1], "steps:") {
			mustParse(t, block[1])
		} else if _, err := loadPolicy(t, block[1]); err != nil {
			t.Error(err)
		}
	}
}
