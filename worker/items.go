package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// An item is one call of a step that has a for_each, and how far it got in this pass.
type item struct {
	call execution.StepCall
	// outcome is nil if it was skipped, or has halted.
	outcome *execution.Outcome
	halt    error
}

// runItems makes a step's call for each of its items. The outcome is nil if the step is skipped.
func (f *flow) runItems(ctx context.Context, whole execution.StepCall) (*execution.Outcome, error) {
	if status, outcome := f.session.Past(whole.Index); status == jobctx.StatusSucceeded || status == jobctx.StatusFailed {
		return &outcome, nil
	}
	step := f.job.Plan.StepAt(whole.Index)
	// A condition that looks at the item is for each one, and any other is for the step.
	forStep, forItem := step.If, jobctx.Condition{}
	if slices.Contains(template.UsedByCondition(step.If), template.Ref{Kind: template.ItemRef}) {
		forStep, forItem = forItem, forStep
	}
	if proceed, outcome := f.admit(whole, forStep); !proceed {
		return outcome, nil
	}
	if cut := f.cutOutputs(template.RefsInJSON(step.ForEach)); cut != "" { // items would be lost, and two broken
		return f.fail(whole, fmt.Errorf("for_each needs a whole list, but %s", cut)), nil
	}
	items, err := itemsOf(step, whole)
	if err != nil {
		return f.fail(whole, err), nil
	}
	f.session.Announce(whole.Index, len(items))
	runInTurn(items, step, func(it *item) { it.outcome, it.halt = f.runCall(ctx, it.call, forItem) })
	if halt := haltOf(items, step); halt != nil {
		return nil, halt
	}
	return new(f.session.Conclude(whole, combined(items, whole.Keep))), nil
}

func itemsOf(step *jobctx.Step, whole execution.StepCall) ([]item, error) {
	values, err := template.Items(step.ForEach, whole.Values)
	items := make([]item, len(values))
	for i := 0; err == nil && i < len(values); i++ {
		call := whole
		call.Item = i + 1
		call.ItemText, err = template.Text(values[i])
		call.Env = jobctx.Vars{"ITEM": call.ItemText}
		maps.Copy(call.Env, whole.Env)
		call.Values = func(ref template.Ref) (template.Value, error) {
			if ref.Kind == template.ItemRef {
				return values[i], nil
			}
			return whole.Values(ref)
		}
		items[i].call = call
	}
	return items, err
}

// runInTurn runs items in their order, as many at once as the step says, until all have been or none can be.
func runInTurn(items []item, step *jobctx.Step, run func(*item)) {
	room, running := max(step.Parallel, 1), 0
	// Starting a child takes no time. The database then lets as many run at once as the step says.
	sideBySide := room > 1 && step.Tool != jobctx.RunTool
	done := make(chan *item, min(room, len(items)))
	for next := 0; running > 0 || next < len(items) && room > 0; {
		if next < len(items) && running < room {
			it := &items[next]
			next, running = next+1, running+1
			finish := func() {
				run(it)
				done <- it
			}
			if sideBySide {
				go finish()
				continue
			}
			finish()
		}
		it := <-done
		running--
		switch suspend := waitOf(it.halt); {
		case it.halt == nil:
		case suspend == nil:
			room = 0 // the job is stopping
		case suspend.Reason == jobctx.ReasonBackoff:
		case suspend.Reason == jobctx.ReasonChildren && step.Tool == jobctx.RunTool:
		default:
			room-- // it is still under way
		}
	}
}

// waitOf returns a halt with which one call waits for something, and nil for one that stops the whole job.
func waitOf(halt error) *execution.Suspend {
	s, _ := errors.AsType[*execution.Suspend](halt)
	if s != nil && (s.State() == jobctx.Waiting || s.Reason == jobctx.ReasonBackoff) {
		return s
	}
	return nil
}

// haltOf returns the one halt that serves all the items that have halted, or nil. The job waits for the first ask,
// else for the longest time, else for its children. When it resumes, each item that must wait on says so again.
func haltOf(items []item, step *jobctx.Step) error {
	var stop error
	var chosen *execution.Suspend
	var start []*execution.NewChild
	for i := range items {
		halt := items[i].halt
		s := waitOf(halt)
		if s == nil {
			if _, ends := errors.AsType[*execution.Ending](halt); ends || stop == nil {
				stop = halt
			}
			continue
		}
		start = append(start, s.Start...)
		if chosen == nil || chosen.Ask == nil && (s.Ask != nil || s.Delay > chosen.Delay) {
			chosen = s
		}
	}
	if stop != nil || chosen == nil {
		return stop
	}
	all := *chosen
	all.Start, all.Parallel = start, max(step.Parallel, 1)
	return &all
}

// combined returns the outcome of a step whose items have all ended. Its output is theirs, in their order.
func combined(items []item, keep bool) (all execution.Outcome) {
	var output strings.Builder
	var worst *item
	failures := 0
	for i := range items {
		o := items[i].outcome
		if o == nil {
			continue
		}
		output.WriteString(asLines(o.Output))
		all.Cut = all.Cut || o.Cut
		if o.Reason == "" {
			continue
		}
		if failures++; worst == nil || o.Final && !worst.outcome.Final {
			worst = &items[i]
		}
	}
	all.Output = output.String()
	if keep {
		all.Streams = combinedStreams(items)
	}
	if worst != nil {
		o := worst.outcome
		all.Reason, all.ExitCode = o.Reason, o.ExitCode
		all.Error = fmt.Sprintf("%d of %d items failed; item %d: %s", failures, len(items), worst.call.Item, o.Error)
	}
	return all
}

func asLines(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// combinedStreams joins the items' streams. In the list, an item that failed or was skipped is null.
func combinedStreams(items []item) *execution.Streams {
	var stdout, stderr, list execution.StreamBuffer
	list.Add(execution.Stream{Text: "["})
	for i := range items {
		o := cmp.Or(items[i].outcome, &execution.Outcome{})
		s := cmp.Or(o.Streams, &execution.Streams{})
		stdout.Add(execution.Stream{Text: asLines(s.Stdout.Text), Unfit: s.Stdout.Unfit})
		stderr.Add(execution.Stream{Text: asLines(s.Stderr.Text), Unfit: s.Stderr.Unfit})
		member := *cmp.Or(s.List, &s.Stdout)
		if items[i].outcome == nil || o.Reason != "" {
			member = execution.Stream{Text: "null"}
		} else if member.Unfit == "" && !json.Valid([]byte(member.Text)) {
			member.Unfit = fmt.Sprintf("what item %d wrote to stdout is not JSON", i+1)
		}
		if i > 0 {
			list.Add(execution.Stream{Text: ","})
		}
		list.Add(member)
	}
	list.Add(execution.Stream{Text: "]"})
	return &execution.Streams{Stdout: stdout.Stream(), Stderr: stderr.Stream(), List: new(list.Stream())}
}
