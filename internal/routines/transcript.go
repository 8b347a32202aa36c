package routines

import (
	"fmt"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/jobctx"
)

// openingMemo is the kind of memo with which a model's conversation starts.
const openingMemo = "prompt"

// protectMemo is the kind of memo that has the files which a model may not change.
const protectMemo = "protected_files"

// unfinishedTranscripts returns what lets a retry carry on each conversation with a model that did not succeed:
// the start of the step's last attempt, its memos, and the results of its calls. None of it counts as usage.
func unfinishedTranscripts(events []execution.Entry, steps map[jobctx.Position]bool) (inherited []execution.Entry) {
	var timeline jobctx.Timeline
	attempts := map[jobctx.Position]*attempt{}
	for i := range events {
		e := &events[i]
		timeline.Add(&e.Event)
		switch {
		case e.Type == jobctx.CallStart && e.Call.Parent() == "":
			attempts[e.Call] = &attempt{entries: []execution.Entry{*e}, base: timeline.Call(e.Call).Base}
		case e.Type == jobctx.CallMemo && attempts[e.Call] != nil:
			a := attempts[e.Call]
			a.entries = append(a.entries, *e)
			a.converses = a.converses || e.Memo == openingMemo
		case e.Type == jobctx.CallEnd && attempts[e.Call] != nil:
			attempts[e.Call].forgetProtected()
		}
	}
	var calls []*jobctx.CallRecord
	for _, step := range timeline.Steps {
		if steps[step.Position] {
			calls = append(append(calls, step), step.Items...)
		}
	}
	for _, step := range calls {
		a := attempts[step.Position]
		if a == nil || !a.converses || step.Status == jobctx.StatusSucceeded {
			continue
		}
		inherited = append(inherited, a.entries...)
		// The retry's attempt is its first, so its calls are numbered from 1.
		for i, call := range step.Calls[min(a.base, len(step.Calls)):] {
			if call.Result != nil {
				result := *call.Result
				result.Call = jobctx.Position(fmt.Sprintf("%s.%d", step.Position, i+1))
				inherited = append(inherited, execution.Entry{Event: result})
			}
		}
	}
	for i := range inherited {
		e := &inherited[i]
		e.Inherited, e.Logged, e.Attempt = true, false, min(e.Attempt, 1)
		e.Usage, e.Uses, e.ApprovalID = jobctx.Usage{}, nil, ""
	}
	return inherited
}

// An attempt is the start and the memos of one attempt at a step.
type attempt struct {
	entries []execution.Entry
	// base is how many calls the earlier attempts made.
	base      int
	converses bool
}

// forgetProtected empties the memos of protected files. The attempt put those back as it ended, so any later change
// is a person's, which the retry must keep.
func (a *attempt) forgetProtected() {
	for i := range a.entries {
		if e := &a.entries[i]; e.Memo == protectMemo {
			e.Data, e.Private = []byte("null"), nil
		}
	}
}
