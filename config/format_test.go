package config

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/jobctx"
)

func TestFormatApprovalLoadsBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", " ", ":", ": ", " #", "'", `"`, `\`, "\n", "\t", ",", "[", "]", "{", "}", "&", "!", "|", ">", "<<", "-", "?", "%", "@", "`", "é", "😀", "\u2028", "\u00a0", "\x1b", "null", "---", ")"}
	awkward := func() string {
		text := ""
		for range 1 + r.IntN(5) {
			text += pieces[r.IntN(len(pieces))]
		}
		if text = strings.TrimSpace(text); text == "" {
			return "b"
		}
		return text
	}
	contexts := []*jobctx.Context{nil, {}, {Rules: []jobctx.Rule{}}, mustParse(t, string(mustRead(t, "testdata/nightly.yaml"))).Approval}
	for range 3000 {
		contexts = append(contexts, &jobctx.Context{
			Tools:  []jobctx.ToolName{"*", "mcp.a.*"},
			Rules:  []jobctx.Rule{{Action: "deny", Tool: "shell", Pattern: awkward(), Reason: awkward()}, {Action: "ask", Tool: "*"}},
			Scopes: jobctx.Scopes{Read: []string{"/" + awkward(), "*"}, Write: []string{}, Network: []string{"[::1]:80", "a.example:8080"}, Exec: "host"},
		})
	}
	for _, want := range contexts {
		if got := mustParse(t, FormatApproval(want)+oneStep).Approval; !reflect.DeepEqual(got, want) {
			t.Fatalf("%s loads as %s", FormatApproval(want), asJSON(t, got))
		}
	}
}

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	for _, tt := range []struct {
		kind  Kind
		text  string
		valid bool
	}{
		{RoutineKind, strings.Replace(string(mustRead(t, "testdata/nightly.yaml")), "2027-06-30", "'2027-06-30'", 1), true},
		{RoutineKind, "steps: {tool: count, with: {n: 1}}", true},
		{RoutineKind, "name: x", false},
		{RoutineKind, "overlap: never" + oneStep, false},
		{RoutineKind, "approval: {rules: [{denny: shell}]}" + oneStep, false},
		{RoutineKind, "steps: [{tool: echo, with: {}}]", false},
		{RoutineKind, "steps: [{id: a}]", false},
		{PolicyKind, wholePolicy, true},
		{PolicyKind, "models: {other: {}}", false},
	} {
		data, err := Schema(tt.kind, testTools)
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
		if tt.kind == PolicyKind {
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
