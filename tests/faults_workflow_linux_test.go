package tests

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

// These routines write lines of "JOB WORD" to one file, and so do the people who trigger, approve and revoke.
// They have a queue of their own, so that they are under way, and not behind the plain jobs, when people act.
// The order of the lines is what the suite judges by.
const (
	flowRecord = "ws/flows"
	flowBase   = `
workspace: ws
portable: true
queue: flows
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
	"locked":    "lock: one" + turnSteps,
	"serial":    "overlap: queue" + turnSteps,
	"skipping":  "overlap: skip" + turnSteps,
	"replacing": "overlap: replace" + turnSteps,
	"doomed": `
steps:
  - shell: echo $REMIT_JOB $ITEM >> flows; sleep 0.4
    for_each: [a, b, c, d, e, f, g, h]
    may_fail: true
finally: [{shell: 'echo $REMIT_JOB finally >> flows', may_fail: true}]
`,
}

// triggeredWorkflows are those that are not children.
var triggeredWorkflows = []string{"tree", "locked", "serial", "skipping", "replacing", "doomed"}

// What people write about a job in the record.
const (
	noteApproved = "approved" // before the answer is sent; the rest are written after an acknowledgement
	noteRevoked  = "revoked"
	noteReplaced = "replaced"
	noteOutlived = "outlived" // a later job of its routine was not skipped
)

func (s *storm) applyWorkflows() {
	s.write("ws/gated", "#!/bin/sh\necho $REMIT_JOB gated >> flows\n")
	s.apply("leaf", flowBase+workflowRoutines["leaf"])
	for _, name := range triggeredWorkflows {
		s.apply(name, flowBase+workflowRoutines[name])
	}
}

func (s *storm) note(job jobctx.JobID, word string) {
	file, err := os.OpenFile(s.path(flowRecord), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	must(s.t, err)
	_, err = fmt.Fprintln(file, job, word)
	must(s.t, err)
	must(s.t, file.Close())
}

// latestFlows returns up to n of a routine's acknowledged jobs.
func (s *storm) latestFlows(routine string, n int) []jobctx.JobID {
	jobs := s.flows[routine]
	return jobs[max(0, len(jobs)-n):]
}

// startWorkflow reports whether the trigger was acknowledged.
func (s *storm) startWorkflow(routine string) bool {
	if routine == "doomed" {
		_, _ = s.fleet.api().Resume(s.t.Context(), routine) // if that fails, so does the trigger
	}
	job, err := s.fleet.api().Trigger(s.t.Context(), routine, client.Trigger{})
	if err != nil {
		return false
	}
	switch {
	case routine == "replacing":
		s.noteOnce(routine, noteReplaced)
	case routine == "skipping" && job.State != jobctx.Skipped:
		s.noteOnce(routine, noteOutlived)
	}
	s.flows[routine] = append(s.flows[routine], job.ID)
	return true
}

// noteOnce writes a word about each acknowledged job of a routine that has no note yet.
func (s *storm) noteOnce(routine, word string) {
	for _, job := range s.flows[routine][s.noted[routine]:] {
		s.note(job, word)
	}
	s.noted[routine] = len(s.flows[routine])
}

func (s *storm) startEveryWorkflow() {
	for _, routine := range triggeredWorkflows {
		testkit.Await(s.t, "a job of "+routine, func() bool { return s.startWorkflow(routine) })
	}
}

func (s *storm) answerAsks(approve func() bool) {
	asks, _ := s.fleet.api().Approvals(s.t.Context()) // whatever a fault defeats is tried the next time
	for _, ask := range asks {
		answer := jobctx.Answer{Approve: approve()}
		if answer.Approve {
			s.note(ask.Job, noteApproved)
		}
		_, _ = s.fleet.api().Decide(s.t.Context(), ask.ID, answer)
	}
}

// A crowd does what people do, a few things for each fault: it triggers, answers, cancels and revokes.
type crowd struct {
	*storm
	rng    *rand.Rand
	rounds int64
	todo   []func()
}

func (c *crowd) act() {
	if begun := c.faults.Load(); len(c.todo) == 0 && c.rounds <= begun {
		c.rounds = begun + 1
		c.plan()
	}
	now := min(2, len(c.todo))
	for _, action := range c.todo[:now] {
		action()
	}
	c.todo = c.todo[now:]
}

func (c *crowd) plan() {
	answer := func() { c.answerAsks(func() bool { return c.rng.IntN(4) > 0 }) }
	c.todo = []func(){answer, answer, c.cancelTree, c.revoke}
	live, _ := c.live()
	for _, routine := range slices.Concat(triggeredWorkflows, triggeredWorkflows[:5]) {
		// Jobs that take turns would otherwise pile up behind each lost lease.
		if live[routine] < 16 {
			c.todo = append(c.todo, func() { c.startWorkflow(routine) })
		}
	}
	c.rng.Shuffle(len(c.todo), func(a, b int) { c.todo[a], c.todo[b] = c.todo[b], c.todo[a] })
}

func (c *crowd) cancelTree() {
	if trees := c.latestFlows("tree", 6); len(trees) > 0 && c.rng.IntN(3) > 0 {
		_, _ = c.fleet.api().Cancel(c.t.Context(), trees[c.rng.IntN(len(trees))]) // it may have ended
	}
}

func (c *crowd) revoke() {
	if c.rng.IntN(2) == 0 {
		return
	}
	if _, err := c.fleet.api().Revoke(c.t.Context(), "doomed"); err == nil {
		c.noteOnce("doomed", noteRevoked)
	}
}
