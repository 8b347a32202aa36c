package routines

import (
	"cmp"
	"slices"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// CarryOn makes a new job the retry of an old one with the same steps, and returns what its journal starts with.
func CarryOn(job *jobctx.Job, history storage.History) []execution.Entry {
	old := &history.Job
	job.Plan.RetryOf = old.ID
	job.Plan.Scratch = cmp.Or(old.Plan.Scratch, old.ID)
	if old.Reason != jobctx.ReasonWorkspaceLost {
		job.Machine = old.Machine
	}
	job.Plan.Untrusted = job.Plan.Untrusted || old.Plan.Untrusted ||
		slices.ContainsFunc(history.Events, func(e execution.Entry) bool { return e.Untrusted })

	past := pastOf(history.Events)
	inherited, unfinished := past.inheritable(&job.Plan.Work)
	return append(inherited, unfinishedTranscripts(history.Events, unfinished)...)
}

// A past is what a job's journal says of its steps.
type past struct {
	state *execution.Entry
	// succeeded has the results of steps, and items those of each step's items.
	succeeded map[jobctx.Position]execution.Entry
	items     map[jobctx.Position][]execution.Entry
	skipped   map[jobctx.Position]bool
	// onlyFinally is set if nothing but finally went wrong.
	onlyFinally bool
}

func pastOf(events []execution.Entry) past {
	p := past{
		succeeded: map[jobctx.Position]execution.Entry{}, items: map[jobctx.Position][]execution.Entry{},
		skipped: map[jobctx.Position]bool{},
	}
	for _, e := range events {
		e.Inherited, e.Logged = true, false
		switch succeeded := e.Type == jobctx.CallEnd && e.OK && e.Call.Parent() == ""; {
		case succeeded && e.Call.ItemNumber() > 0:
			p.items[e.Call.Step()] = append(p.items[e.Call.Step()], e)
		case succeeded:
			p.succeeded[e.Call] = e
		case e.Type == jobctx.StepSkipped:
			p.skipped[e.Call] = true
		case e.Type == jobctx.StateRead:
			p.state = &e
		case e.Type == jobctx.FinallyStart:
			p.onlyFinally = e.State == jobctx.Succeeded
		}
	}
	return p
}

// inheritable returns the results that a retry keeps: those of the steps and items that succeeded, unless they
// depend on a step that runs again. Unfinished are the steps that may go on from where they were.
func (p past) inheritable(work *jobctx.Work) (results []execution.Entry, unfinished map[jobctx.Position]bool) {
	if p.state != nil { // so that the steps which run again see what those that are kept saw
		results = append(results, *p.state)
	}
	steps := work.AllSteps()
	again := map[string]bool{} // the ids of the steps whose outcome may differ this time
	unfinished = map[jobctx.Position]bool{}
	for i, step := range steps {
		if i == len(work.Steps) && (!p.onlyFinally || len(again) > 0) {
			break // what runs again is cleaned up again
		}
		position := jobctx.StepPosition(i)
		result, ok := p.succeeded[position]
		stale := slices.ContainsFunc(template.StepsUsedBy(step), func(id string) bool { return again[id] })
		switch {
		case stale:
			again[step.ID], unfinished[position] = true, step.ForEach == nil
		case step.Tool == jobctx.ApproveTool && !p.onlyFinally: // a retry takes over no approval
		case ok:
			results = append(results, result)
		case !p.skipped[position]:
			results = append(results, p.items[position]...)
			again[step.ID], unfinished[position] = true, true
		}
	}
	return results, unfinished
}
