package agent

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

type failing struct{ err error }

func (f failing) Reply(context.Context, Transcript) (Reply, error) { return Reply{}, f.err }

func TestWaitsAreCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		busy := errors.New("busy")
		for _, tt := range []struct {
			err      error
			from, to time.Duration
		}{
			{busy, 0, 0},
			{&Transient{busy, 3 * time.Second}, 0, 0},
			{&Transient{busy, time.Second}, 4 * time.Second, 4 * time.Second},
			{&Transient{Err: busy}, 3 * time.Second, 4 * time.Second},
		} {
			began := time.Now()
			_, err := persist(t.Context(), failing{tt.err}, Transcript{}, func(error, time.Duration) {})
			if took := time.Since(began); !errors.Is(err, busy) || took < tt.from || took > tt.to {
				t.Errorf("%#v: got %v after %s, want it after %s to %s", tt.err, err, took, tt.from, tt.to)
			}
		}
	})
}

func TestOfferedNamesAreValidAndLeadBack(t *testing.T) {
	long := jobctx.ToolName("mcp.s." + strings.Repeat("x", 80))
	schema := &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Required: []string{"a"}}}}
	var infos []tools.Info
	for _, name := range []jobctx.ToolName{"shell", "mcp.s.a.b", "mcp.s.a__b", "mcp.s.é/ü", long + "1", long + "2"} {
		infos = append(infos, tools.Info{Name: name, Schema: schema, Description: "uses hunter2"})
	}
	functions, err := offer(infos, strings.NewReplacer("hunter2", "***").Replace)
	if err != nil || len(functions) != len(infos) || schema.AnyOf == nil {
		t.Fatalf("got %d functions and %v, and the tool's own schema is %v", len(functions), err, schema)
	}
	valid := regexp.MustCompile(`^[\w-]{1,64}$`)
	for i, f := range functions {
		if !valid.MatchString(f.Name) || toolNamed(functions, f.Name) != infos[i].Name || f.Description != "uses ***" ||
			string(f.Schema) != `{"properties":{},"type":"object"}` {
			t.Errorf("%s is offered as %s, %q, %s", infos[i].Name, f.Name, f.Description, f.Schema)
		}
	}
}

func TestProgress(t *testing.T) {
	var p progress
	var got []int
	for _, params := range []string{`{"a":1,"b":2}`, `{"b":2, "a":1}`, `{"c":1}`, `{"a":1,"b":2}`, `{"c":1}`, `{"a":1,"b":2}`, `{"c":1}`} {
		got = append(got, p.note("tool", json.RawMessage(params), "same"))
	}
	if want := []int{1, 2, 1, 1, 2, 2, 3}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
