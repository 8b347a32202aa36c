package pages

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/describe"
	"github.com/remit-run/remit/jobctx"
)

// maxOutput is how much of the end of a call's output its page shows.
const maxOutput = 16 << 10

// interrupted is the status of a call that its job's end has overtaken.
const interrupted jobctx.CallStatus = "interrupted"

// A tree is a job's timeline, with the text of its calls and the rules of its latest start.
type tree struct {
	Start jobctx.Event

	job      jobctx.Job
	timeline jobctx.Timeline
	texts    map[jobctx.Position]*callText
}

// A callText is what a call has written, which a timeline does not keep.
type callText struct {
	// Said is what a model wrote just before it chose the call, and Says what the call's own model wrote last.
	Said, Says string
	Cut        bool
	// grant says who allowed a call that no ask of this job was made for.
	grant  string
	output []byte
}

func newTree(job jobctx.Job) *tree {
	t := &tree{job: job, texts: map[jobctx.Position]*callText{}}
	for i, step := range job.Plan.AllSteps() { // so that those which have not been reached are shown too
		record := t.timeline.Call(jobctx.StepPosition(i))
		record.Step, record.Tool = step.ID, step.Tool
	}
	return t
}

func (t *tree) text(pos jobctx.Position) *callText {
	if t.texts[pos] == nil {
		t.texts[pos] = &callText{}
		if pos.Parent() != "" {
			parent := t.text(pos.Parent())
			t.texts[pos].Said, parent.Says = parent.Says, ""
		}
	}
	return t.texts[pos]
}

func (t *tree) add(e jobctx.Event) {
	if e.Type == jobctx.JobStart {
		t.Start = e
	}
	if e.Call != "" {
		t.text(e.Call).add(e, e.Attempt > t.timeline.Call(e.Call).Attempt)
	}
	t.timeline.Add(&e)
}

func (c *callText) add(e jobctx.Event, newAttempt bool) {
	switch e.Type {
	case jobctx.CallStart:
		if newAttempt {
			c.output, c.Cut = nil, false
		}
		if e.By != "" && e.ApprovalID == "" {
			c.grant = describe.Answer(jobctx.Approved, e.By, e.Note)
		}
	case jobctx.CallOutput:
		c.write(e.Output)
	case jobctx.CallMemo:
		c.Says = cmp.Or(e.Summary, c.Says)
	case jobctx.CallEnd:
		if !e.Logged && strings.TrimSpace(e.Output) != strings.TrimSpace(c.Says) {
			c.write(e.Output)
		}
	default:
	}
}

func (c *callText) write(text string) {
	c.output = append(c.output, text...)
	if len(c.output) > maxOutput {
		c.output, c.Cut = c.output[len(c.output)-maxOutput:], true
	}
}

// Output returns the end of the call's output.
func (c *callText) Output() string {
	return strings.TrimRight(lineEnds.Replace(strings.ToValidUTF8(string(c.output), "")), "\n")
}

// A call is one position of a job, as its page shows it.
type call struct {
	jobctx.CallRecord
	*callText
	// Remarks say who decided on it, or why it did not run.
	Remarks []string
	Error   string
	Took    time.Duration
	Calls   []call
}

// Calls returns the job's steps, each with the calls that it made.
func (t *tree) Calls() []call { return t.calls(t.timeline.Steps) }

func (t *tree) calls(records []*jobctx.CallRecord) (calls []call) {
	for _, record := range records {
		c := call{CallRecord: *record, callText: t.text(record.Position), Calls: t.calls(slices.Concat(record.Items, record.Calls))}
		c.Status = overtaken(c.Status, t.job.State)
		for _, answer := range c.Answers {
			c.Remarks = append(c.Remarks, describe.Answer(answer.Decision, answer.By, answer.Note))
		}
		if c.grant != "" {
			c.Remarks = append(c.Remarks, c.grant)
		}
		if len(c.Remarks) > 0 && c.Verdict.Action == jobctx.Allow {
			c.Verdict.Action = jobctx.Ask // the rule only asked; a person allowed it
		}
		if c.Result != nil {
			c.addResult(c.Result)
		}
		calls = append(calls, c)
	}
	return calls
}

func (c *call) addResult(e *jobctx.Event) {
	c.Error = e.Error
	switch {
	case e.Type == jobctx.StepSkipped:
		c.Remarks = append(c.Remarks, e.Detail)
	case e.Inherited:
		c.Remarks = append(c.Remarks, "kept from the job that this one retries")
	case e.Type == jobctx.CallEnd && !c.Began.IsZero():
		c.Took = e.Time.Sub(c.Began)
	}
}

// overtaken returns a call's status as its job's state leaves it.
func overtaken(status jobctx.CallStatus, state jobctx.State) jobctx.CallStatus {
	switch {
	case state.Ended() && status == jobctx.StatusRunning:
		return interrupted
	case state.Ended() && (status == jobctx.StatusPending || status == jobctx.StatusWaiting):
		return jobctx.StatusSkipped
	case state == jobctx.Waiting && status == jobctx.StatusRunning:
		return jobctx.StatusWaiting
	}
	return status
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
