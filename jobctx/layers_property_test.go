package jobctx_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/remit-run/remit/internal/testkit/property"
	"github.com/remit-run/remit/jobctx"
)

func TestAddingALayerNeverWidensAVerdict(t *testing.T) {
	narrowed := 0
	property.Check(t, func(t *rapid.T) {
		layers := []jobctx.Layer{job(property.Context(t, now))}
		subject := jobctx.Subject{
			Kind: property.OneOf(t, "kind", jobctx.Plain, jobctx.Opaque, jobctx.Free, jobctx.Redirection),
			Text: property.OneOf(t, "text", "a", "a b", "b", "a "+jobctx.AnyText),
		}
		call := jobctx.Call{
			Tool:        property.OneOf[jobctx.ToolName](t, "tool", "shell", "write_file"),
			Requirement: property.OneOf(t, "requirement", auto, always, never),
			Swayed:      rapid.Bool().Draw(t, "after untrusted input"),
			Subjects:    []jobctx.Subject{subject},
		}
		for range 4 {
			before := decide(call, layers...)
			c := property.Context(t, now)
			added := jobctx.NewLayer(jobctx.WorkerLayer, c, "/ws", now)
			if rapid.Bool().Draw(t, "is a limit") {
				added = jobctx.NewLimit(jobctx.StepLayer, c, "shell", "/ws", now)
			}
			layers = slices.Insert(layers, rapid.IntRange(0, len(layers)).Draw(t, "place"), added)
			after := decide(call, layers...)
			if strictness[after] < strictness[before] {
				t.Fatalf("%s became %s", before, after)
			}
			if after != before {
				narrowed++
			}
		}
	})
	if narrowed == 0 {
		t.Error("no layer changed a verdict, so the cases show nothing")
	}
}
