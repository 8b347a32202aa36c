package template_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/remit-run/remit/internal/template"
)

func values(ref template.Ref) (template.Value, error) {
	switch ref.Path() {
	case "inputs.dry-run":
		return "yes", nil
	case "inputs.code":
		return "${{ inputs.dry-run }}", nil
	case "inputs.long":
		return strings.Repeat("x", 1<<20), nil
	case "steps.db-list.json":
		return template.ParseJSON(`{"names":["b","a"],"n":9007199254740993,"f":1.5,"o":{"z":1,"y":"<"},"state":"up"}`)
	case "steps.db-list.exit_code":
		return 2, nil
	case "steps.db-list.failed":
		return true, nil
	case "steps.db-list.succeeded":
		return false, nil
	case "item":
		return map[string]any{"id": 7, "failed": false}, nil
	case "state.unset":
		return nil, nil
	case "job.scheduled_at":
		return "2026-03-01T02:00:00Z", nil
	case "steps.later.output":
		return nil, template.ErrUnknown
	}
	return nil, errors.New("no " + ref.Path())
}

func TestExpand(t *testing.T) {
	for text, want := range map[string]string{
		`a ${{inputs.dry-run}} }}`:                             "a yes }}",
		`${{ inputs["dry-run"] + "}}" }}`:                      "yes}}",
		`${{ inputs.code }}`:                                   "${{ inputs.dry-run }}",
		`${{ "inputs.code" }}`:                                 "inputs.code",
		`${{ steps.db-list.json.names[1] }}`:                   "a",
		`${{ steps.db-list.json.n }}`:                          "9007199254740993",
		`${{ steps.db-list.json.f * 2 }}`:                      "3",
		`${{ steps.db-list.json.o }}`:                          `{"y":"<","z":1}`,
		`${{ steps.db-list.json.state }}`:                      "up",
		`${{ join(keys(steps.db-list.json.o), ",") }}`:         "y,z",
		`${{ steps.db-list.exit_code - 1 }}`:                   "1",
		`${{ item.id }}`:                                       "7",
		`${{ {a: item.id}}}`:                                   `{"a":7}`,
		`[${{ state.unset }}]`:                                 "[]",
		`${{ int(state.unset ?? "0") + 1 }}`:                   "1",
		`${{ date(job.scheduled_at).Format("2006/01/02") }}`:   "2026/03/01",
		`${{ map(steps.db-list.json.names, upper(#)) }}`:       `["B","A"]`,
		`${{ replace(inputs.dry-run, "e", "") }}`:              "ys",
		`${{ trim(steps.later.output) }}/${{ inputs.dry-run}}`: "{later}/yes",
	} {
		if got, err := template.Expand(text, values); got != want || err != nil {
			t.Errorf("%s gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestBadTemplatesAreFoundWithoutValues(t *testing.T) {
	for text, want := range map[string]string{
		"${{ inputs.x":                       "not closed",
		"${{ env.X }}":                       "write inputs.NAME",
		"${{ steps.s }}":                     "needs one of .output",
		"${{ steps.s.outptu }}":              "needs one of .output",
		"${{ job.owner }}":                   "write one of id",
		`${{ job.state == "canceled" }}`:     `is never "canceled"`,
		`${{ "denied" != job.state }}`:       "or test job.reason",
		"${{ inputs. }}":                     "is wrong",
		"${{ }}":                             "is wrong",
		"${{ inputs.a.b }}":                  "is wrong",
		"${{ inputs.n > 3 }}":                "convert with int(",
		"${{ inputs.n == }}":                 "check its operators",
		`${{ secrets.A + "" }}`:              "must stand alone",
		"${{ now() }}":                       "unknown name now",
		`${{ repeat("x", 9) }}`:              "unknown name repeat",
		"${{ inputs.a matches inputs.b }}":   "pattern in quotes",
		`${{ steps.a.exit_code == "zero" }}`: "mismatched types",
	} {
		if _, err := template.Refs(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want an error with %q", text, err, want)
		}
	}
	if _, err := template.ConditionRefs("inputs.go"); err == nil {
		t.Error("text passed for a condition")
	}
}

func TestHolds(t *testing.T) {
	for source, want := range map[string]bool{
		`db-list.failed`:                                true,
		`${{ db-list.failed && !item.failed }}`:         true,
		`db-list.succeeded && steps.broken.json.ok`:     false, // the second value is never fetched
		`steps.db-list.exit_code in [1, 2]`:             true,
		`state.unset == ""`:                             true,
		`state.unset != trim(" ")`:                      true,
		`state.unset == "x"`:                            false,
		`(steps.db-list.json.missing ?? "") == "x"`:     false,
		`steps.db-list.json?.missing == "x"`:            false,
		`steps.db-list.json.missing == nil`:             true,
		`steps.db-list.json.o.z == 1`:                   true,
		`"a" in steps.db-list.json.names`:               true,
		`"z" in steps.db-list.json.o`:                   true,
		`item.optional == true`:                         false,
		`any(steps.db-list.json.names, # matches "^a")`: true,
	} {
		if got, err := template.Holds(source, values); got != want || err != nil {
			t.Errorf("%s gave %v, %v; want %v", source, got, err, want)
		}
	}
}

func TestFailuresOnValues(t *testing.T) {
	doubling := "let a = [inputs.long, inputs.long]; let b = [a, a, a, a]; let c = [b, b, b, b]; [c, c, c, c, c]"
	for source, want := range map[string]string{
		`steps.db-list.json.missing`:             "add a default",
		`steps.db-list.json.stat == "up"`:        `has no "stat"`,
		`"up" != steps.db-list.json.o.stat`:      `has no "stat"`,
		`steps.db-list.json.stat not in ["up"]`:  `has no "stat"`,
		`"a" in steps.db-list.json.nmes`:         `has no "nmes"`,
		`steps.db-list.json.stat contains "u"`:   `has no "stat"`,
		`"x" + state.unset`:                      "a default",
		`replace(inputs.long, "x", inputs.long)`: "over 16 MiB",
		`join(1..100, inputs.long)`:              "over 16 MiB",
		`reduce(1..99, #acc + #acc, "xx")`:       "memory budget",
		`map(1..1000, inputs.long)`:              "128 MiB",
		doubling:                                 "128 MiB",
		`len(1..1000000000)`:                     "memory budget",
	} {
		_, err := template.Expand("${{ "+source+" }}", values)
		if _, ok := errors.AsType[*template.ValueError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want a ValueError with %q", source, err, want)
		}
	}
}

func TestItems(t *testing.T) {
	items := func(forEach any) ([]template.Value, error) {
		raw, _ := json.Marshal(forEach)
		return template.Items(raw, values)
	}
	for _, c := range []struct {
		forEach any
		want    []any
	}{
		{[]any{1, "${{ inputs.dry-run }}"}, []any{1, "yes"}},
		{"${{ steps.db-list.json.names }}", []any{"b", "a"}},
		{"${{ 1..2 }}", []any{1, 2}},
		{`${{ "a b\r\n\n$(c)\n" }}`, []any{"a b", "$(c)"}},
		{`${{ ' ["x"]' }}`, []any{"x"}},
		{`${{ "" }}`, nil},
	} {
		if got, err := items(c.forEach); !reflect.DeepEqual(got, c.want) || err != nil {
			t.Errorf("%v gave %v, %v; want %v", c.forEach, got, err, c.want)
		}
	}
	for forEach, want := range map[string]string{
		"${{ steps.db-list.json }}":         "gives an object, not a list",
		"${{ steps.db-list.json.missing }}": "gives no value, not a list",
		`${{ '{"a": 1}' }}`:                 "gives an object, not a list",
		`${{ "null\n" }}`:                   "gives no value, not a list",
		`${{ '["a",' }}`:                    "starts like a JSON array",
		"${{ 1..10001 }}":                   "has 10001 items, and the most is 10000",
	} {
		if _, err := items(forEach); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want an error with %q", forEach, err, want)
		}
	}
}
