package main

import (
	"fmt"
	"slices"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// maxReportedMessage is how much of a model's last message a report has. `show` has all of it.
const maxReportedMessage = 600

func usageText(u jobctx.Usage) string {
	text := fmt.Sprintf("%d in, %d out and %d cached, in %s", u.Input, u.Output, u.Cached, plain.Count(u.Turns, "turn"))
	if u.Cost > 0 {
		text += fmt.Sprintf(", costing $%.4f", u.Cost)
	}
	return text
}

// showModelWork adds to `show` what a job's models did.
func showModelWork(p *view.Printer, work resource.ModelWork) {
	if work.Usage.Turns > 0 {
		p.Field("tokens", view.Text(usageText(work.Usage)))
	}
	showSetbacks(p, "", work)
	if work.LastMessage != "" {
		p.Linef("the model's last message:")
		p.Block("  > ", view.Normal, work.LastMessage)
	}
}

func showSetbacks(p *view.Printer, indent string, work resource.ModelWork) {
	for _, denial := range work.Denials {
		p.Block(indent, view.Bad, "denied: "+denial)
	}
	if more := work.Denied - len(work.Denials); more > 0 {
		p.Block(indent, view.Bad, "and "+plain.Count(more, "more denial"))
	}
	for _, notice := range work.Restored {
		p.Block(indent, view.Warn, notice)
	}
}

// hindered reports whether a job succeeded although its model could not do all that it tried.
func hindered(job resource.AgentJob) bool {
	return job.State == jobctx.Succeeded && job.Denied+len(job.Restored) > 0
}

// wentWell returns the tallies of a report's successes, less the jobs that were hindered.
func wentWell(r client.Report) []client.Tally {
	tallies := slices.Clone(r.Succeeded)
	for i := range tallies {
		t := &tallies[i]
		for _, job := range r.Agents { // newest first
			switch {
			case job.Routine != t.Routine:
			case hindered(job):
				t.Count--
				if t.Latest == job.Job {
					t.Latest = ""
				}
			case t.Latest == "" && job.State == jobctx.Succeeded:
				t.Latest = job.Job
			}
		}
	}
	return slices.DeleteFunc(tallies, func(t client.Tally) bool { return t.Count <= 0 })
}

func (a *app) reportAgents(jobs []resource.AgentJob) {
	if len(jobs) == 0 {
		return
	}
	a.out.LineIn(view.Strong, "What agents did")
	var total jobctx.Usage
	for _, job := range jobs {
		total = total.Plus(job.Usage)
		state := view.Text(job.State)
		if hindered(job) {
			state = view.S("succeeded, but not all that it tried was allowed").In(view.Warn)
		}
		a.out.Line(view.S("  %s: job %s ", job.Routine, job.Job), state)
		a.out.Block("    ", view.Faint, "tokens: "+usageText(job.Usage))
		showSetbacks(a.out, "    ", job.ModelWork)
		message := job.LastMessage
		if letters := []rune(message); len(letters) > maxReportedMessage {
			message = string(letters[:maxReportedMessage]) + "… (`remit show` has the rest)"
		}
		a.out.Block("    > ", view.Normal, message)
	}
	if len(jobs) > 1 {
		a.out.Linef("  in all, tokens: %s", usageText(total))
	}
}
