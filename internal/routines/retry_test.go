package routines_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// kept returns the calls that a retry inherits, of some that ended in this order. Those with a ! failed.
func kept(work jobctx.Work, calls string) string {
	var history storage.History
	for _, call := range strings.Fields(calls) {
		position, failed := strings.CutSuffix(call, "!")
		e := jobctx.Event{Type: jobctx.CallEnd, Call: jobctx.Position(position), OK: !failed}
		if position == "finally" {
			e = jobctx.Event{Type: jobctx.FinallyStart, State: map[bool]jobctx.State{true: jobctx.Failed, false: jobctx.Succeeded}[failed]}
		}
		history.Events = append(history.Events, execution.Entry{Event: e})
	}
	var inherited []string
	for _, e := range routines.CarryOn(&jobctx.Job{Plan: jobctx.Plan{Work: work}}, history) {
		if e.Inherited {
			inherited = append(inherited, string(e.Call))
		}
	}
	slices.Sort(inherited)
	return strings.Join(inherited, " ")
}

func TestARetryKeepsOnlyResultsThatCannotChange(t *testing.T) {
	each := []byte(`"${{ steps.list.output }}"`)
	two := []jobctx.Step{{}, {}}
	for name, c := range map[string]struct {
		work        jobctx.Work
		calls, want string
	}{
		"a dependent step": {jobctx.Work{Steps: []jobctx.Step{
			{ID: "kept"}, {ID: "failed"}, {If: jobctx.Condition{Step: "failed", State: jobctx.Failed}}, {ID: "independent"},
		}}, "1 2! 3 4", "1 4"},
		"an expression":       {jobctx.Work{Steps: []jobctx.Step{{ID: "a"}, {If: jobctx.Condition{Expression: "steps.a.exit_code > 0"}}}}, "1! 2", ""},
		"items":               {jobctx.Work{Steps: []jobctx.Step{{ID: "list"}, {ForEach: each}}}, "1 2[1] 2[2]! 2[3] 2!", "1 2[1] 2[3]"},
		"items of a new list": {jobctx.Work{Steps: []jobctx.Step{{ID: "list"}, {ForEach: each}}}, "1! 2[1] 2[2]! 2!", ""},
		"an approval":         {jobctx.Work{Steps: []jobctx.Step{{}, {Tool: jobctx.ApproveTool}, {}}}, "1 2 3!", "1"},
		"finally":             {jobctx.Work{Steps: two, Finally: two}, "1 2! finally! 3 4", "1"},
		"only finally failed": {jobctx.Work{Steps: two, Finally: two}, "1 2 finally 3! 4", "1 2 4"},
	} {
		if got := kept(c.work, c.calls); got != c.want {
			t.Errorf("%s: it inherits %q, want %q", name, got, c.want)
		}
	}
}
