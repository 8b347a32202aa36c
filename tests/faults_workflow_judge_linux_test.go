package tests

import (
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// workflowEnds has the reasons with which a routine's jobs may end, beside success and a crash loop.
var workflowEnds = map[string][]jobctx.Reason{
	"tree":      {jobctx.ReasonApprovalDenied, jobctx.ReasonCancelled},
	"doomed":    {jobctx.ReasonRevoked},
	"skipping":  {jobctx.ReasonOverlap},
	"replacing": {jobctx.ReasonReplaced},
}

func isNote(word string) bool {
	return slices.Contains([]string{noteApproved, noteRevoked, noteReplaced, noteOutlived}, word)
}

// A flowLine is a line of the record.
type flowLine struct {
	job  jobctx.JobID
	word string
}

// judgeWorkflows holds the record against the promises about asks, children, locks, overlap, revocation and finally.
func (s *storm) judgeWorkflows() {
	var lines []flowLine
	stories := map[jobctx.JobID][]string{}
	for line := range strings.Lines(s.read(flowRecord)) {
		text, word, _ := strings.Cut(strings.TrimSpace(line), " ")
		id := jobctx.JobID(text)
		lines, stories[id] = append(lines, flowLine{id, word}), append(stories[id], word)
	}
	routineOf := map[jobctx.JobID]string{}
	for _, routine := range triggeredWorkflows {
		outcomes, resumed := map[string]int{}, 0
		s.eachJob(routine, func(job jobctx.Job, events []jobctx.Event) {
			children, err := s.store.Jobs(s.t.Context(), resource.JobFilter{Parent: job.ID})
			must(s.t, err)
			f := flow{job, events, children, stories[job.ID]}
			if fault := f.violation(); fault != "" {
				s.violatedBy(job, events, fault, strings.Join(f.story, " "))
			}
			routineOf[job.ID] = routine
			outcomes[outcomeOf(job)]++
			if slices.ContainsFunc(events, isLeaseLoss) {
				resumed++
			}
		})
		for _, id := range s.flows[routine] {
			if routineOf[id] == "" {
				s.violated("the acknowledged job %s of %s is lost", id, routine)
			}
		}
		if outcomes["succeeded"] == 0 {
			s.violated("no job of %s got through", routine)
		}
		s.t.Logf("%s: %s: %v; %d were resumed", s.setting, routine, outcomes, resumed)
	}
	s.judgeTurns(lines, routineOf)
	s.t.Logf("%s: %d workflows", s.setting, len(routineOf))
}

// judgeTurns holds that no job of a routine that takes turns ran between another's two steps.
func (s *storm) judgeTurns(lines []flowLine, routineOf map[jobctx.JobID]string) {
	lastOf, begun := map[string]jobctx.JobID{}, map[jobctx.JobID]bool{}
	for _, line := range lines {
		if line.word != "in" && line.word != "out" {
			continue
		}
		routine := routineOf[line.job]
		if begun[line.job] && lastOf[routine] != line.job {
			s.violated("job %s of %s ran during the turn of %s", lastOf[routine], routine, line.job)
		}
		lastOf[routine], begun[line.job] = line.job, true
	}
}

// A flow is all that is known of one job of workflowRoutines.
type flow struct {
	job      jobctx.Job
	events   []jobctx.Event
	children []jobctx.Job
	story    []string
}

// ranAfter returns what the job's steps and children wrote after a word, less some that are expected there.
func (f flow) ranAfter(word string, expected ...string) []string {
	at := slices.Index(f.story, word)
	if at < 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.story[at+1:]), func(later string) bool {
		return isNote(later) || slices.Contains(expected, later)
	})
}

func isCrashLoop(job jobctx.Job) bool { return job.Reason == jobctx.ReasonCrashLoop }

func (f flow) violation() string {
	ran := slices.DeleteFunc(slices.Clone(f.story), isNote)
	calls := map[jobctx.Position]bool{}
	for _, child := range f.children {
		if calls[child.ParentCall] {
			return "a call has two children"
		}
		calls[child.ParentCall] = true
	}
	gated := slices.Index(f.story, "gated")
	switch {
	case len(slices.Compact(slices.Sorted(slices.Values(ran)))) < len(ran):
		return "a call ran twice"
	case len(f.ranAfter("gated", "finally")) > 0 || len(f.ranAfter("finally")) > 0:
		return "a child or a step ran after what was to follow it"
	case gated >= 0 && !slices.Contains(f.story[:gated], noteApproved):
		return "a call ran without approval"
	case len(f.ranAfter(noteRevoked)) > 1:
		return "more ran after the revocation than the call that was under way"
	case len(f.ranAfter(noteReplaced)) > 1:
		return "more ran after it was replaced than the call that was under way"
	case len(f.ranAfter(noteOutlived)) > 0:
		return "a later job was not skipped while it was live"
	case f.job.State == jobctx.Skipped && len(ran) > 0:
		return "it ran although it was skipped"
	case isCrashLoop(f.job) || slices.ContainsFunc(f.children, isCrashLoop):
		return ""
	case f.job.State != jobctx.Succeeded && !slices.Contains(workflowEnds[f.job.Routine], f.job.Reason):
		return "it did not end as it should"
	case f.job.Routine != "tree":
		return ""
	case f.job.State == jobctx.Succeeded && (len(f.children) != 3 || !slices.Contains(f.story, noteApproved)):
		return "it succeeded without its children or its approval"
	case !f.job.StartedAt.IsZero() && !slices.Contains(ran, "finally") && !f.finallyFailed():
		return "finally did not run"
	}
	return ""
}

// finallyFailed reports whether the journal owns up to a clean-up that a fault cut short.
func (f flow) finallyFailed() bool {
	start := slices.IndexFunc(f.events, func(e jobctx.Event) bool { return e.Type == jobctx.FinallyStart })
	return start >= 0 && slices.ContainsFunc(f.events[start:], isFailedCall)
}
