package scheduler

import (
	"slices"
	"testing"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/jobctx"
)

func TestARetryKeepsOnlyResultsThatCannotChange(t *testing.T) {
	steps := []jobctx.Step{
		{ID: "kept"}, {ID: "failed"}, {If: jobctx.Condition{Step: "failed", State: jobctx.Failed}}, {ID: "independent"},
	}
	var events []execution.Entry
	for _, call := range []jobctx.Position{"1", "2", "3", "4"} {
		events = append(events, execution.Entry{Event: jobctx.Event{Type: jobctx.CallEnd, Call: call, OK: call != "2"}})
	}
	var kept []jobctx.Position
	for _, e := range inheritable(steps, events) {
		if e.Inherited {
			kept = append(kept, e.Call)
		}
	}
	if !slices.Equal(kept, []jobctx.Position{"1", "4"}) {
		t.Errorf("it inherits %v", kept)
	}
}
