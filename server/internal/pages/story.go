package pages

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/describe"
	"github.com/remit-run/remit/jobctx"
)

// Statuses that only a job's state can give its calls.
const (
	interrupted jobctx.CallStatus = "interrupted"
	cancelled   jobctx.CallStatus = "cancelled"
	unreached   jobctx.CallStatus = "unreached"
)

// A story is a job's tree as its page shows it. It shares nothing with the tree that can still change.
type story struct {
	Steps, Finally []call
	// FinallyStart says how the steps ended, once finally has begun.
	FinallyStart *jobctx.Event
	Layers       []layer
	Deaths       []death
	// Remembered is what the job read of its routine's state.
	Remembered     []jobctx.Fact
	Built, Refused bool
	LastFailure    jobctx.Position
	waits          []wait
}

// A call is one position of a job.
type call struct {
	jobctx.CallRecord
	callText
	Output, Error string
	Answers       []answer
	// Remarks say what else decided on it, or why it did not run.
	Remarks []string
	Took    time.Duration
	Child   jobctx.JobID
	Calls   []call
	Items   *itemList
}

// An answer is the decision on one of a call's asks.
type answer struct {
	*jobctx.Event
	// Changed says why the ask was repeated, and Counted is set if the call ran on this answer.
	Changed string
	Counted bool
}

// A storyBuilder makes a story of a tree, whose lock its user holds.
type storyBuilder struct {
	tree     *tree
	job      jobctx.Job
	children []jobctx.Job
	items    itemChoice
}

func (b storyBuilder) story() story {
	tree := b.tree
	s := story{
		FinallyStart: tree.timeline.Finally, Layers: tree.layers(), Deaths: slices.Clone(tree.deaths),
		Built: tree.built, Refused: tree.refused, LastFailure: tree.lastFailure, waits: slices.Clone(tree.waits),
	}
	if read := tree.timeline.State; read != nil {
		s.Remembered = describe.Params(read.Data)
	}
	for _, c := range b.calls(tree.timeline.Steps) {
		index := c.Position.StepIndex()
		if step := b.job.Plan.StepAt(index); step != nil && c.Summary == "" {
			c.Summary = planned(step)
		}
		if len(b.job.Plan.Finally) > 0 && index >= len(b.job.Plan.Steps) {
			s.Finally = append(s.Finally, c)
		} else {
			s.Steps = append(s.Steps, c)
		}
	}
	return s
}

// planned returns what a step says that it will do, with its templates as they are written.
func planned(step *jobctx.Step) string {
	params := describe.Params(step.With)
	if len(params) == 1 {
		return params[0].Text
	}
	var pairs []string
	for _, p := range params {
		pairs = append(pairs, p.Label+": "+p.Text)
	}
	return strings.Join(pairs, "\n")
}

func (b storyBuilder) calls(records []*jobctx.CallRecord) (calls []call) {
	for _, record := range records {
		calls = append(calls, b.call(record))
	}
	return calls
}

func (b storyBuilder) call(record *jobctx.CallRecord) call {
	c := call{CallRecord: *record, callText: *b.tree.text(record.Position), Calls: b.calls(record.Calls)}
	c.Status, c.Items = b.status(record), b.itemList(record)
	c.Output = strings.TrimRight(readable(strings.ToValidUTF8(string(c.output), "")), "\n")
	if c.converses && c.Open && c.Output != "" { // the model is still writing
		c.After, c.Output = append(slices.Clip(c.After), note{c.Output, true}), ""
	}
	for _, e := range record.Answers {
		c.Answers = append(c.Answers, answer{e, c.changed[e.ApprovalID], slices.Contains(c.allowedBy, e.ApprovalID)})
	}
	if c.grant != "" {
		c.Remarks = append(c.Remarks, c.grant)
	}
	if (c.grant != "" || len(c.Answers) > 0) && c.Verdict.Action == jobctx.Allow {
		c.Verdict.Action = jobctx.Ask // the rule only asked; a person allowed it
	}
	i := slices.IndexFunc(b.children, func(child jobctx.Job) bool { return child.ParentCall == c.Position })
	if i >= 0 {
		c.Child = b.children[i].ID
	}
	if c.Result != nil {
		c.addResult(c.Result)
	}
	return c
}

func (c *call) addResult(e *jobctx.Event) {
	c.Child = cmp.Or(e.Child, c.Child)
	if c.Status != cancelled {
		c.Error = e.Error
	}
	switch {
	case e.Type == jobctx.StepSkipped:
		c.Remarks = append(c.Remarks, e.Detail)
	case e.Inherited:
		c.Remarks = append(c.Remarks, "kept from the job that this one retries")
		c.First = time.Time{} // it took none of this job's time
	case e.Type == jobctx.CallEnd && !c.Began.IsZero():
		c.Took = e.Time.Sub(c.Began)
	}
}

// cancellations are the reasons for which a call is stopped along with its job.
var cancellations = []jobctx.Reason{jobctx.ReasonCancelled, jobctx.ReasonReplaced, jobctx.ReasonRevoked}

// status returns a call's status as its job's state leaves it.
func (b storyBuilder) status(record *jobctx.CallRecord) jobctx.CallStatus {
	status, state := record.Status, b.job.State
	underWay := status == jobctx.StatusRunning || status == jobctx.StatusWaiting || status == jobctx.StatusStopped
	switch {
	case status == jobctx.StatusFailed && slices.Contains(cancellations, jobctx.Reason(record.Result.Reason)),
		underWay && state == jobctx.Cancelled:
		return cancelled
	case status == jobctx.StatusRunning && (state.Ended() || record.Crashed):
		return interrupted
	case state.Ended() && (status == jobctx.StatusPending || status == jobctx.StatusWaiting):
		return unreached
	case status == jobctx.StatusRunning && state != jobctx.Running:
		return jobctx.StatusWaiting
	}
	return status
}

// Name returns what the call's row in a chart is headed with.
func (c call) Name() string {
	return string(c.Position) + " " + cmp.Or(c.Item, c.Step, string(c.Tool))
}
