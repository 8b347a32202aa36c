package pages

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// maxOutput is how much of the end of a call's output its page shows.
const maxOutput = 16 << 10

// A status is where a call stands. It is also the class that colours it.
type status string

const (
	pending     status = "pending"
	running     status = "running"
	waiting     status = "waiting"
	succeeded   status = "succeeded"
	failed      status = "failed"
	denied      status = "denied"
	skipped     status = "skipped"
	interrupted status = "interrupted"
)

// A call is one position of a job's journal, as it stands after its latest event.
type call struct {
	Position jobctx.Position
	Step     string
	Tool     jobctx.ToolName
	Summary  string
	Status   status
	Attempt  int
	Verdict  jobctx.Verdict
	// Remarks say who decided on it, or why it did not run.
	Remarks []string
	Error   string
	Took    time.Duration
	// Said is what a model wrote just before it chose the call, and Says what the call's own model wrote last.
	Said, Says string
	Cut        bool
	Calls      []*call

	began  time.Time
	output []byte
}

// Output returns the end of the call's output.
func (c *call) Output() string {
	return strings.TrimRight(lineEnds.Replace(strings.ToValidUTF8(string(c.output), "")), "\n")
}

func (c *call) write(text string) {
	c.output = append(c.output, text...)
	if len(c.output) > maxOutput {
		c.output, c.Cut = c.output[len(c.output)-maxOutput:], true
	}
}

// A tree is a job's calls, and the rules of its latest start.
type tree struct {
	Calls []*call
	Start jobctx.Event

	byPosition map[jobctx.Position]*call
	ask        jobctx.ApprovalID // the latest
}

// at returns the call at a position, and adds it and its parents if they are new.
func (t *tree) at(pos jobctx.Position) *call {
	c := t.byPosition[pos]
	if c != nil {
		return c
	}
	c = &call{Position: pos, Status: pending}
	t.byPosition[pos] = c
	if pos.Parent() == "" {
		t.Calls = append(t.Calls, c)
	} else {
		parent := t.at(pos.Parent())
		parent.Calls = append(parent.Calls, c)
		c.Said, parent.Says = parent.Says, ""
	}
	return c
}

func (t *tree) add(e jobctx.Event) {
	if e.Type == jobctx.JobStart {
		t.Start = e
	}
	if e.Call == "" {
		return
	}
	c := t.at(e.Call)
	c.Step, c.Tool = cmp.Or(c.Step, e.Step), cmp.Or(c.Tool, e.Tool)
	if e.Action != "" {
		c.Verdict, c.Summary = e.Verdict(), e.Summary
	}
	switch e.Type {
	case jobctx.CallStart:
		if e.Attempt > c.Attempt {
			c.began, c.output, c.Cut = e.Time, nil, false
		}
		c.Status, c.Error = running, ""
		c.Summary, c.Attempt = e.Summary, e.Attempt
		c.began = cmp.Or(c.began, e.Time)
		if e.By != "" {
			c.Verdict.Action = jobctx.Ask // the rule only asked; a person allowed it
			c.remark("approved by "+e.By, e.Note)
		}
	case jobctx.CallOutput:
		c.write(e.Output)
	case jobctx.CallMemo:
		c.Says = cmp.Or(e.Summary, c.Says)
	case jobctx.CallEnd:
		c.end(e)
	case jobctx.CallDenied:
		c.Status = denied
	case jobctx.StepSkipped:
		c.Status = skipped
		c.remark(e.Detail, "")
	case jobctx.ApprovalRequested:
		c.Status, t.ask = waiting, e.ApprovalID
	case jobctx.ApprovalDecided:
		c.Status = denied
		if e.Decision == jobctx.Approved {
			c.Status = pending
		}
		c.remark(strings.TrimSuffix(string(e.Decision)+" by "+e.By, " by "), e.Note)
	case jobctx.JobQueued, jobctx.JobStart, jobctx.JobRequeued, jobctx.JobEnd:
	}
}

func (c *call) remark(what, note string) {
	if !slices.ContainsFunc(c.Remarks, func(earlier string) bool { return strings.HasPrefix(earlier, what) }) {
		c.Remarks = append(c.Remarks, strings.TrimSuffix(what+": "+note, ": "))
	}
}

func (c *call) end(e jobctx.Event) {
	c.Status, c.Error = failed, e.Error
	if e.OK {
		c.Status = succeeded
	}
	if !e.Logged && strings.TrimSpace(e.Output) != strings.TrimSpace(c.Says) {
		c.write(e.Output)
	}
	if e.Inherited {
		c.remark("kept from the job that this one retries", "")
	}
	if !c.began.IsZero() {
		c.Took = e.Time.Sub(c.began)
	}
}

// finish adds the steps that have not been reached, and settles calls that the job's state has overtaken.
func (t *tree) finish(job jobctx.Job) {
	for i, step := range job.Plan.Steps {
		c := t.at(jobctx.Position(strconv.Itoa(i + 1)))
		c.Step, c.Tool = cmp.Or(c.Step, step.ID), cmp.Or(c.Tool, step.Tool)
	}
	for _, c := range t.byPosition {
		switch {
		case job.State.Ended() && c.Status == running:
			c.Status = interrupted
		case job.State.Ended() && (c.Status == pending || c.Status == waiting):
			c.Status = skipped
		case job.State == jobctx.Waiting && c.Status == running:
			c.Status = waiting
		}
	}
}

// A layer is one party's rules, in the order of their evaluation, and its scopes.
type layer struct {
	Name   string
	Rules  []jobctx.Permission
	Scopes jobctx.Scopes
}

// Layers returns the rules in force.
func (t *tree) Layers() (layers []layer) {
	for _, p := range t.Start.Permissions {
		name := strings.TrimSuffix(string(p.Layer)+":"+p.Of, ":")
		if len(layers) == 0 || layers[len(layers)-1].Name != name {
			layers = append(layers, layer{Name: name, Scopes: t.Start.Scopes[name]})
		}
		last := &layers[len(layers)-1]
		last.Rules = append(last.Rules, p)
	}
	return layers
}
