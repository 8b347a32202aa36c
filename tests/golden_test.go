package tests

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var updateGolden = flag.Bool("golden.update", false, "rewrite the files in testdata/golden")

// keepsGolden checks that every line of a golden file is still among some lines. More may be added.
func keepsGolden(t *testing.T, name string, lines []string) {
	t.Helper()
	slices.Sort(lines)
	lines = slices.Compact(lines)
	for pinned := range strings.Lines(golden(t, name, strings.Join(lines, "\n")+"\n")) {
		if _, found := slices.BinarySearch(lines, strings.TrimSuffix(pinned, "\n")); !found {
			t.Errorf("programs rely on this, and it has gone or changed: %s", pinned)
		}
	}
}

// golden returns a golden file's text, after writing it anew if that was asked for.
func golden(t *testing.T, name, fresh string) string {
	t.Helper()
	path := "testdata/golden/" + name
	if *updateGolden {
		must(t, os.WriteFile(path, []byte(fresh), 0o644))
	}
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

var (
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z]+) {1,}[A-Z]`)
	helpFlag    = regexp.MustCompile(`(?m)^ +((?:-\w, )?--[\w-]+(?: [\w=/-]+)?) {2,}.*?(\(default "?[\w.:\[\]]+"?\))?$`)
)

func TestCommandsAndFlagsAreKept(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var lines []string
	for commands := [][]string{nil}; len(commands) > 0; commands = commands[1:] {
		path := commands[0]
		help := s.run(0, append(slices.Clone(path), "--help")...).stdout.String()
		name := strings.Join(append([]string{"remit"}, path...), " ")
		lines = append(lines, name)
		_, listings, _ := strings.Cut(help, "Usage:")
		for _, match := range helpCommand.FindAllStringSubmatch(listings, -1) {
			if match[1] != "remit" {
				commands = append(commands, append(slices.Clone(path), match[1]))
			}
		}
		own, _, _ := strings.Cut(listings, "Global Flags:")
		for _, match := range helpFlag.FindAllStringSubmatch(own, -1) {
			lines = append(lines, strings.TrimSpace(name+" "+match[1]+" "+match[2]))
		}
	}
	keepsGolden(t, "flags.txt", lines)
}

// An apiSchema is the part of a JSON Schema that says which fields there are.
type apiSchema struct {
	Ref        string `json:"$ref"`
	Type       json.RawMessage
	Items      *apiSchema
	Properties map[string]*apiSchema
}

type apiContent struct {
	Content map[string]struct{ Schema *apiSchema }
}

type apiDocument struct {
	Paths map[string]map[string]struct {
		OperationID string
		Security    []map[string][]string
		Parameters  []struct{ Name, In string }
		RequestBody apiContent
		Responses   map[string]apiContent
	}
	Components struct{ Schemas map[string]*apiSchema }
}

// fields lists a schema's fields with their types, down to a depth.
func (d apiDocument) fields(prefix string, s *apiSchema, depth int) (lines []string) {
	switch {
	case s == nil || depth < 0:
		return nil
	case s.Ref != "":
		return d.fields(prefix, d.Components.Schemas[strings.TrimPrefix(s.Ref, "#/components/schemas/")], depth)
	case s.Items != nil:
		return d.fields(prefix+"[]", s.Items, depth)
	case s.Properties == nil:
		return []string{strings.TrimSpace(prefix + " " + string(s.Type))}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		lines = append(lines, d.fields(prefix+"."+name, s.Properties[name], depth-1)...)
	}
	return lines
}

func TestRoutesAndTheirJSONAreKept(t *testing.T) {
	t.Parallel()
	doc := decoded[apiDocument](newSite(t).front().call("GET /api/v1/openapi.json", ""))
	var lines []string
	for path, operations := range doc.Paths {
		for method, op := range operations {
			route := strings.ToUpper(method) + " " + path
			lines = append(lines, fmt.Sprint(route, " is ", op.OperationID, " for ", op.Security[0]["token"]))
			for _, p := range op.Parameters {
				lines = append(lines, route+" takes "+p.In+" "+p.Name)
			}
			for _, body := range op.RequestBody.Content {
				lines = append(lines, doc.fields(route+" takes body", body.Schema, 2)...)
			}
			for status, response := range op.Responses {
				for _, body := range response.Content {
					if status != "default" {
						lines = append(lines, doc.fields(route+" gives "+status+" ", body.Schema, 2)...)
					}
				}
			}
		}
	}
	keepsGolden(t, "routes.txt", lines)
}
