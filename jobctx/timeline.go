package jobctx

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// A CallStatus is where a call stands.
type CallStatus string

// The statuses of a call.
const (
	StatusPending   CallStatus = "pending" // it has yet to start, or is approved and has yet to
	StatusRunning   CallStatus = "running"
	StatusWaiting   CallStatus = "waiting"
	StatusSucceeded CallStatus = "succeeded"
	StatusFailed    CallStatus = "failed"
	StatusDenied    CallStatus = "denied"
	StatusSkipped   CallStatus = "skipped"
	StatusStopped   CallStatus = "stopped" // the job went on to its finally while the call was under way or waiting
)

// A Timeline is a job's journal, read by call. A worker resumes a job from it, and people are shown it.
// The zero value is that of a job with no events.
type Timeline struct {
	// Steps are the calls at the top, in the order in which they first appear.
	Steps []*CallRecord
	// Usage is what the job's models have used, and Untrusted is set once it has read content from outside.
	Usage     Usage
	Untrusted bool
	// State is the job's state_read and Finally its finally_start, once it has them.
	State, Finally *Event

	calls map[Position]*CallRecord
}

// A CallRecord is what a journal says of one position.
type CallRecord struct {
	Position Position
	Step     string
	Tool     ToolName
	Summary  string
	Status   CallStatus
	Verdict  Verdict
	// Digest is that of its latest start.
	Digest string
	// Attempt is the number of the latest attempt, and Began its start. Failures counts those that did not succeed.
	Attempt, Failures int
	Began             time.Time
	// Open is set while an attempt has started and not ended, and Crashed if its worker has died meanwhile.
	Open, Crashed bool
	// Result is the latest attempt's call_end or call_denied, or the step_skipped.
	Result *Event
	// Memos are those of the open attempt, and Answers the approval_decided of every ask.
	Memos, Answers []*Event
	// Calls are those that it made. The open attempt numbers its own from Base+1.
	Calls []*CallRecord
	Base  int
	// Item is the start of the item that the call is for.
	Item string
	// Items are the calls of a step with a for_each, in the order in which they first appear. It has ItemCount in all.
	Items     []*CallRecord
	ItemCount int

	highest int // the highest number among Calls
}

// Call returns the record at a position. If there is none yet, it adds a pending one, and any parents that it needs.
func (t *Timeline) Call(pos Position) *CallRecord {
	if c := t.calls[pos]; c != nil {
		return c
	}
	if t.calls == nil {
		t.calls = map[Position]*CallRecord{}
	}
	c := &CallRecord{Position: pos, Status: StatusPending}
	t.calls[pos] = c
	switch {
	case pos.Parent() != "":
		parent := t.Call(pos.Parent())
		parent.Calls = append(parent.Calls, c)
	case pos != pos.Step():
		step := t.Call(pos.Step())
		step.Items = append(step.Items, c)
	default:
		t.Steps = append(t.Steps, c)
	}
	return c
}

// Add takes in the job's next event. It keeps the pointer, so the event must not change.
func (t *Timeline) Add(e *Event) {
	if e.Type == JobRequeued && e.Reason == string(ReasonLeaseLost) {
		for _, c := range t.calls {
			c.Crashed = c.Open
		}
	}
	t.Untrusted = t.Untrusted || e.Untrusted
	if e.Type == StateRead {
		t.State = e
	}
	if e.Type == FinallyStart {
		t.Finally = e
		t.stopCalls()
	}
	if e.Call == "" {
		return
	}
	if parent := e.Call.Parent(); parent != "" {
		number, _ := strconv.Atoi(strings.TrimPrefix(string(e.Call), string(parent)+".")) // the gate wrote it
		t.Call(parent).highest = max(t.Call(parent).highest, number)
	}
	t.Usage = t.Usage.Plus(e.Usage)
	t.Call(e.Call).add(e)
}

// stopCalls marks the calls that will now never end.
func (t *Timeline) stopCalls() {
	for _, c := range t.calls {
		if c.Status == StatusRunning || c.Status == StatusWaiting {
			c.Status = StatusStopped
		}
	}
}

func (c *CallRecord) add(e *Event) {
	c.Item = cmp.Or(c.Item, e.Item)
	c.Step, c.Tool = cmp.Or(c.Step, e.Step), cmp.Or(c.Tool, e.Tool)
	if e.Action != "" {
		c.Verdict, c.Summary = e.Verdict(), e.Summary
	}
	switch e.Type {
	case CallStart:
		if e.Attempt > c.Attempt || c.Began.IsZero() {
			c.Began = e.Time
		}
		c.Status, c.Attempt, c.Digest = StatusRunning, e.Attempt, e.Digest
		c.Open, c.Crashed, c.Result, c.Memos = true, false, nil, nil
	case CallEnd:
		c.end(e, StatusFailed)
	case CallDenied:
		c.end(e, StatusDenied)
	case CallMemo:
		c.Memos = append(c.Memos, e)
	case StepSkipped:
		c.Status, c.Result = StatusSkipped, e
	case StepItems:
		c.Status, c.ItemCount, c.Began = StatusRunning, e.Items, e.Time
	case ApprovalRequested:
		c.Status = StatusWaiting
	case ApprovalDecided:
		c.Status, c.Answers = StatusDenied, append(c.Answers, e)
		if e.Decision == Approved {
			c.Status = StatusPending
		}
	case JobQueued, JobStart, JobRequeued, JobParked, JobEnd, StateRead, FinallyStart, CallOutput:
	}
}

// end closes the open attempt. Its status is that of a failure, unless the event is OK.
func (c *CallRecord) end(e *Event, failure CallStatus) {
	c.Status, c.Result = StatusSucceeded, e
	c.Open, c.Crashed, c.Memos, c.Base = false, false, nil, c.highest
	if !e.OK {
		c.Status = failure
		c.Failures++
	}
}
