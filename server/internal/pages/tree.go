package pages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/remit-run/remit/internal/buildspec"
	"github.com/remit-run/remit/internal/describe"
	"github.com/remit-run/remit/jobctx"
)

// How much of the end of a call's output its page shows.
// A step may have 10,000 items, so one that succeeded keeps less.
const (
	maxOutput     = 16 << 10
	maxItemOutput = 1 << 10
)

// A tree is a job's timeline, with what its calls wrote and how the job spent its time.
type tree struct {
	mu       sync.Mutex
	place    journalPlace
	timeline jobctx.Timeline
	texts    map[jobctx.Position]*callText
	// start is the latest job_start, and deaths are the losses of a worker.
	start  jobctx.Event
	deaths []death
	waits  []wait
	// built is set once a build has ended, and refused once a layer has denied a call,
	// or a command has failed that the sandbox refused something.
	built, refused bool
	// lastFailure is the call whose attempt failed last.
	lastFailure jobctx.Position
}

// A death is a worker that stopped answering while it ran a job.
type death struct {
	Worker  string
	Noticed time.Time
}

// A callText is what a timeline does not keep of a call.
type callText struct {
	// Before are the notes that were made just before the call, and After those that the call itself made last.
	Before, After []note
	Warning       string
	Cut           bool
	// First and Last are the times of its first and its latest event.
	First, Last time.Time
	// grant says who allowed a call that no ask of this job was made for. allowedBy are the asks that let it start.
	grant     string
	allowedBy []jobctx.ApprovalID
	// changed says, for an ask that repeats another, what had changed.
	changed map[jobctx.ApprovalID]string
	output  []byte
	// converses is set if a model works in the call, and said is what it wrote last.
	converses bool
	said      string
}

// A note is what a model wrote, or what Remit recorded of a tool's progress, such as a build's phase.
type note struct {
	Text    string
	ByModel bool
}

// openingMemos begin the work of Remit's own agent, and that of an outside one.
var openingMemos = []string{"prompt", "program"}

// modelMemos are the memos whose summary is a model's own words.
var modelMemos = []string{"model_reply", "summary"}

func newTree(job jobctx.Job) *tree {
	t := &tree{texts: map[jobctx.Position]*callText{}}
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
			t.texts[pos].Before, parent.After = parent.After, nil
		}
	}
	return t.texts[pos]
}

func (t *tree) add(e jobctx.Event) {
	switch {
	case e.Type == jobctx.JobStart:
		t.start = e
	case e.Type == jobctx.JobRequeued && e.Reason == string(jobctx.ReasonLeaseLost):
		t.deaths = append(t.deaths, death{t.start.Worker, e.Time})
	case e.Type == jobctx.CallDenied && e.Decision == "" && e.By == "":
		t.refused = true
	case e.Type == jobctx.CallEnd && !e.OK:
		t.lastFailure = e.Call
		t.refused = t.refused || e.Uses != nil && e.Uses.Refused != nil
	}
	t.waits = addToWaits(t.waits, e)
	if e.Call != "" {
		record := t.timeline.Call(e.Call)
		t.built = t.built || cmp.Or(record.Tool, e.Tool) == buildspec.Tool
		t.text(e.Call).add(e, e.Attempt > record.Attempt)
		e.Output, e.Params, e.Data, e.Uses = "", nil, nil, nil // the timeline would keep them
	}
	t.timeline.Add(&e)
}

func (c *callText) add(e jobctx.Event, newAttempt bool) {
	if !e.Time.IsZero() {
		c.First, c.Last = cmp.Or(c.First, e.Time), e.Time
	}
	switch e.Type {
	case jobctx.CallStart:
		if newAttempt {
			c.output, c.Cut = nil, false
		}
		c.Warning = e.Detail
		if e.ApprovalID != "" {
			c.allowedBy = append(c.allowedBy, e.ApprovalID)
		} else if e.By != "" {
			c.grant = describe.Answer(jobctx.Approved, e.By, e.Note)
		}
	case jobctx.ApprovalRequested:
		if c.changed == nil {
			c.changed = map[jobctx.ApprovalID]string{}
		}
		c.changed[e.ApprovalID] = e.Detail
	case jobctx.CallOutput:
		c.write(e.Output)
	case jobctx.CallMemo:
		c.addMemo(e)
	case jobctx.CallEnd:
		if !e.Logged { // a result may start with the model's last message, which is shown as the model's
			c.write(strings.TrimPrefix(e.Output+"\n", c.said+"\n"))
		}
		if e.OK && e.Call.ItemNumber() > 0 {
			c.keepLast(maxItemOutput)
		}
	default:
	}
}

func (c *callText) addMemo(e jobctx.Event) {
	c.converses = c.converses || slices.Contains(openingMemos, e.Memo)
	text := strings.TrimSpace(e.Summary)
	if text == "" {
		return
	}
	byModel := slices.Contains(modelMemos, e.Memo)
	c.After = append(c.After, note{text, byModel})
	if byModel { // its words came as output first, while it wrote them
		c.said, c.output, c.Cut = text, nil, false
	}
}

func (c *callText) write(text string) {
	c.output = append(c.output, text...)
	c.keepLast(maxOutput)
}

func (c *callText) keepLast(size int) {
	if len(c.output) > size {
		c.output, c.Cut = slices.Clone(c.output[len(c.output)-size:]), true
	}
}

// A layer is one party's rules, in the order of their evaluation, and its scopes.
type layer struct {
	Name   string
	Rules  []jobctx.Permission
	Scopes jobctx.Scopes
}

// layers returns the rules in force.
func (t *tree) layers() (layers []layer) {
	for _, p := range t.start.Permissions {
		name := strings.TrimSuffix(fmt.Sprintf("%s:%s", p.Layer, p.Of), ":")
		if len(layers) == 0 || layers[len(layers)-1].Name != name {
			layers = append(layers, layer{Name: name, Scopes: t.start.Scopes[name]})
		}
		last := &layers[len(layers)-1]
		last.Rules = append(last.Rules, p)
	}
	return layers
}
