package tests

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// These routines write lines of "JOB WORD" to one file, and so does the person who approves and revokes.
// The order of the lines is what the suite judges by.
const (
	flowRecord = "ws/flows"
	flowBase   = `
workspace: ws
portable: true
approval:
  tools: [shell, run_routine]
  exec: host
  rules: [{ask: shell(./gated)}]
`
	turnSteps = `
steps:
  - {shell: 'echo $REMIT_JOB in >> flows', may_fail: true}
  - wait: 200ms
  - {shell: 'echo $REMIT_JOB out >> flows', may_fail: true}
`
)

var workflowRoutines = map[string]string{
	"leaf": `
inputs: {parent: "", item: ""}
steps: [{shell: 'echo $INPUT_PARENT $INPUT_ITEM >> flows; sleep 0.2', may_fail: true}]
`,
	"tree": `
steps:
  - run: leaf
    for_each: [one, two, three]
    parallel: 2
    inputs: {parent: "${{ job.id }}", item: "${{ item }}"}
  - wait: 500ms
  - {shell: ./gated, may_fail: true}
finally: [{shell: 'echo $REMIT_JOB finally >> flows; sleep 0.2', may_fail: true}]
`,
	"locked": "lock: one" + turnSteps,
	"serial": "overlap: queue" + turnSteps,
	"doomed": `
steps:
  - shell: echo $REMIT_JOB $ITEM >> flows; sleep 0.4
    for_each: [a, b, c, d, e, f, g, h]
    may_fail: true
finally: [{shell: 'echo $REMIT_JOB finally >> flows', may_fail: true}]
`,
}

// workflowEnds has the reasons with which a routine's jobs may end, beside success and a crash loop.
var workflowEnds = map[string][]jobctx.Reason{
	"tree":   {jobctx.ReasonApprovalDenied, jobctx.ReasonCancelled},
	"doomed": {jobctx.ReasonRevoked},
}

func (s *storm) applyWorkflows() {
	s.write("ws/gated", "#!/bin/sh\necho $REMIT_JOB gated >> flows\n")
	must(s.t, os.Chmod(s.path("ws/gated"), 0o755))
	for _, name := range []string{"leaf", "tree", "locked", "serial", "doomed"} {
		s.apply(name, flowBase+workflowRoutines[name])
	}
}

// try runs a command that a fault may defeat.
func (s *storm) try(args ...string) (_ *process, ok bool) {
	p := s.start(append(args, "--json")...)
	return p, p.wait() == 0
}

func (s *storm) note(job jobctx.JobID, word string) {
	file, err := os.OpenFile(s.path(flowRecord), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	must(s.t, err)
	_, err = fmt.Fprintln(file, job, word)
	must(s.t, err)
	must(s.t, file.Close())
}

func (s *storm) startWorkflows() {
	s.try("resume", "doomed")
	for _, routine := range []string{"tree", "tree", "locked", "locked", "serial", "serial", "doomed"} {
		p, _ := s.try("trigger", routine)
		s.flows = append(s.flows, objects[jobctx.Job](p)...)
	}
}

// interfere does what people do to running jobs: it answers, cancels and revokes.
func (s *storm) interfere() {
	recent := s.flows[max(0, len(s.flows)-14):]
	if _, ok := s.try("revoke", "doomed"); ok {
		for _, job := range recent {
			if job.Routine == "doomed" {
				s.note(job.ID, "revoked")
			}
		}
	}
	for _, job := range recent {
		if job.Routine == "tree" && s.rng.IntN(6) == 0 {
			s.try("cancel", string(job.ID))
		}
	}
	s.answerAsks()
}

func (s *storm) answerAsks() {
	p, _ := s.try("approvals")
	for _, ask := range objects[jobctx.Approval](p) {
		if s.rng.IntN(4) == 0 {
			s.try("deny", string(ask.ID))
			continue
		}
		s.note(ask.Job, "approved")
		s.try("approve", string(ask.ID))
	}
}

// judgeWorkflows holds the record against the promises about asks, children, locks, revocation and finally.
func (s *storm) judgeWorkflows() {
	st, err := storage.Open(s.t.Context(), storage.Options{Data: s.dataDir(), URL: s.db})
	must(s.t, err)
	defer func() { must(s.t, st.Close()) }()
	routineOf := map[jobctx.JobID]string{}
	for _, job := range s.flows {
		routineOf[job.ID] = job.Routine
	}
	stories := map[jobctx.JobID][]string{}
	lastOf := map[string]jobctx.JobID{}
	for line := range strings.Lines(s.read(flowRecord)) {
		text, word, _ := strings.Cut(strings.TrimSpace(line), " ")
		id := jobctx.JobID(text)
		routine := routineOf[id]
		if word == "out" && routine != "" && len(stories[id]) > 0 && lastOf[routine] != id {
			s.t.Errorf("job %s of %s ran during the turn of %s", lastOf[routine], routine, id)
		}
		lastOf[routine] = id
		stories[id] = append(stories[id], word)
	}
	outcomes := map[string]int{}
	for _, acked := range s.flows {
		f := flow{story: stories[acked.ID]}
		f.job, err = st.Job(s.t.Context(), acked.ID)
		must(s.t, err)
		f.events, err = st.Journal(s.t.Context(), acked.ID)
		must(s.t, err)
		f.children, err = st.Jobs(s.t.Context(), resource.JobFilter{Parent: acked.ID})
		must(s.t, err)
		outcomes[strings.TrimSpace(fmt.Sprint(f.job.Routine, " ", f.job.State, " ", f.job.Reason))]++
		if fault := f.violation(); fault != "" {
			s.t.Errorf("job %s of %s: %s: it is %s (%s), and the record has %v", f.job.ID, f.job.Routine, fault, f.job.State, f.job.Reason, f.story)
		}
	}
	if outcomes["tree succeeded"] == 0 && *faultCount >= 9 {
		s.t.Error("no tree got through")
	}
	s.t.Logf("%d workflows: %v", len(s.flows), outcomes)
}

// A flow is all that is known of one job of workflowRoutines.
type flow struct {
	job      jobctx.Job
	events   []jobctx.Event
	children []jobctx.Job
	story    []string
}

func (f flow) violation() string {
	ran := slices.DeleteFunc(slices.Clone(f.story), func(word string) bool { return word == "approved" || word == "revoked" })
	calls := map[jobctx.Position]bool{}
	for _, child := range f.children {
		if calls[child.ParentCall] || !child.State.Ended() {
			return "a call has two children, or one that outlives it"
		}
		calls[child.ParentCall] = true
	}
	gated, revoked := slices.Index(f.story, "gated"), slices.Index(f.story, "revoked")
	switch {
	case len(slices.Compact(slices.Sorted(slices.Values(ran)))) < len(ran):
		return "a call ran twice"
	case gated >= 0 && !slices.Contains(f.story[:gated], "approved"):
		return "a call ran without approval"
	case revoked >= 0 && len(slices.DeleteFunc(slices.Clone(f.story[revoked:]), func(word string) bool { return word == "revoked" })) > 1:
		return "more ran after the revocation than the call that was under way"
	case f.job.Reason == jobctx.ReasonCrashLoop:
		return ""
	case f.job.State != jobctx.Succeeded && !slices.Contains(workflowEnds[f.job.Routine], f.job.Reason):
		return "it did not end as it should"
	case f.job.Routine != "tree":
		return ""
	case f.job.State == jobctx.Succeeded && (len(f.children) != 3 || !slices.Contains(f.story, "approved")):
		return "it succeeded without its children or its approval"
	case !f.job.StartedAt.IsZero() && !slices.Contains(ran, "finally") && !f.finallyFailed():
		return "finally did not run"
	}
	return ""
}

// finallyFailed reports whether the journal owns up to a clean-up that a fault cut short.
func (f flow) finallyFailed() bool {
	start := slices.IndexFunc(f.events, func(e jobctx.Event) bool { return e.Type == jobctx.FinallyStart })
	return start >= 0 && slices.ContainsFunc(f.events[start:], func(e jobctx.Event) bool { return e.Type == jobctx.CallEnd && !e.OK })
}
