package jobctx_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-run/remit/jobctx"
)

func pick[T any](r *rand.Rand, items ...T) T { return items[r.IntN(len(items))] }

func text(r *rand.Rand, parts ...string) (s string) {
	for range r.IntN(5) {
		s += pick(r, parts...)
	}
	return s
}

func randomLayer(r *rand.Rand) jobctx.Layer {
	c := &jobctx.Context{Autonomy: pick(r, "", jobctx.Strict, jobctx.Supervised, jobctx.Autonomous, jobctx.Confirm), Expires: pick(r, time.Time{}, time.Time{}, now)}
	for range r.IntN(2) {
		c.Tools = append(c.Tools, pick[jobctx.ToolName](r, "shell", "write_file", "*"))
	}
	for range r.IntN(4) {
		tool := pick[jobctx.ToolName](r, "shell", "write_file", "apply_patch", "*")
		c.Rules = append(c.Rules, jobctx.Rule{Action: pick(r, allow, allow, ask, deny), Tool: tool, Pattern: text(r, "a", "b", " ", "*")})
	}
	return pick(r, job(c), jobctx.NewLimit(jobctx.StepLayer, c, "shell", "/ws", now))
}

func randomCall(r *rand.Rand) jobctx.Call {
	call := jobctx.Call{Tool: pick[jobctx.ToolName](r, "shell", "write_file", "apply_patch"), Requirement: pick(r, never, auto, always), Swayed: r.IntN(4) == 0}
	for range r.IntN(3) {
		kind := pick(r, jobctx.Plain, jobctx.Plain, jobctx.Opaque, jobctx.Free, jobctx.Redirection)
		call.Subjects = append(call.Subjects, jobctx.Subject{Kind: kind, Text: text(r, "a", "b", " ", jobctx.AnyText)})
	}
	return call
}

var strictness = map[jobctx.Action]int{allow: 0, ask: 1, deny: 2}

func TestAddingALayerNeverLoosens(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	seen := map[jobctx.Action]int{}
	for range 20000 {
		layers, call := []jobctx.Layer{randomLayer(r), randomLayer(r)}[:1+r.IntN(2)], randomCall(r)
		added := randomLayer(r)
		before, after := decide(call, layers...), decide(call, slices.Insert(slices.Clone(layers), r.IntN(len(layers)+1), added)...)
		if strictness[after] != max(strictness[before], strictness[decide(call, added)]) {
			t.Fatalf("%+v: %s became %s with %+v", call, before, after, added)
		}
		seen[after]++
	}
	if min(seen[allow], seen[ask], seen[deny]) < 500 {
		t.Errorf("the cases are lopsided: %v", seen)
	}
}

// Whatever a run-time word turns out to be, text that was allowed with it unknown is allowed with it known.
func TestUnknownTextIsNeverJudgedMoreLeniently(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 50000 {
		layer, unknown := randomLayer(r), "a"+text(r, "a", "b", " ", jobctx.AnyText)
		known := unknown
		for strings.Contains(known, jobctx.AnyText) {
			known = strings.Replace(known, jobctx.AnyText, text(r, "a", "b", " "), 1)
		}
		judge := func(s string) jobctx.Action {
			return decide(jobctx.Call{Tool: "shell", Requirement: auto, Subjects: []jobctx.Subject{{Text: s}}}, layer)
		}
		if judge(unknown) == allow && judge(known) != allow {
			t.Fatalf("%q is allowed and %q is not, by %+v", unknown, known, layer.Permissions)
		}
	}
}
