package pages

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/jobctx"
)

// A wait is a time in which a job held no slot. Its end is zero while it lasts.
type wait struct {
	from, to time.Time
	cause    waitCause
}

// A waitCause completes the words "waited for".
type waitCause string

const (
	forWorker   waitCause = "its turn"
	forPerson   waitCause = "a person"
	forChildren waitCause = "its children"
	forTime     waitCause = "a time"
	forBackoff  waitCause = "a backoff"
)

// addToWaits ends or begins a wait, if an event does.
func addToWaits(waits []wait, e jobctx.Event) []wait {
	var next waitCause
	switch reason := jobctx.Reason(e.Reason); {
	case e.Type == jobctx.ApprovalRequested:
		next = forPerson
	case e.Type == jobctx.JobParked && reason == jobctx.ReasonChildren:
		next = forChildren
	case e.Type == jobctx.JobParked:
		next = forTime
	case e.Type == jobctx.JobRequeued && reason == jobctx.ReasonBackoff:
		next = forBackoff
	case e.Type == jobctx.JobQueued, e.Type == jobctx.JobRequeued, e.Type == jobctx.ApprovalDecided:
		next = forWorker
	case e.Type != jobctx.JobStart && e.Type != jobctx.JobEnd:
		return waits
	}
	if last := len(waits) - 1; last >= 0 {
		waits[last].to = cmp.Or(waits[last].to, e.Time)
	}
	if next == "" {
		return waits
	}
	return append(waits, wait{from: e.Time, cause: next})
}

// A chart draws a job's steps, items and children against the time from its making to its end.
type chart struct {
	Rows       []chartRow
	From, To   time.Time
	Worked     time.Duration
	WaitTotals []waitTotal

	waits []stretch
}

type waitTotal struct {
	Cause waitCause
	Time  time.Duration
}

// A chartRow is one bar, with the parts of it that were waits.
type chartRow struct {
	Name string
	// Call or Job is what it stands for. Nested is set for an item or a child.
	Call   jobctx.Position
	Job    jobctx.JobID
	Nested bool
	Status string
	Took   time.Duration
	Bar    stretch
	Waits  []stretch
}

// A stretch is a part of a chart's width, in percent.
type stretch struct{ From, To float64 }

// leastStretch keeps a brief call visible. Waits that lie closer than it are drawn as one.
const leastStretch = 0.5

// Width returns what is drawn.
func (s stretch) Width() float64 { return max(s.To-s.From, leastStretch) }

func newChart(job jobctx.Job, s story, children []jobctx.Job, now time.Time) chart {
	c := chart{From: job.CreatedAt, To: cmp.Or(job.EndedAt, now)}
	if job.StartedAt.IsZero() || !c.To.After(c.From) {
		return chart{}
	}
	c.addWaits(s.waits)
	c.add(chartRow{Name: "the whole job", Status: string(job.State)}, c.From, c.To, c.waits)
	for _, step := range slices.Concat(s.Steps, s.Finally) {
		c.addCall(step, false)
		if step.Items != nil {
			for _, item := range step.Items.Calls {
				c.addCall(item, true)
			}
		}
		for _, child := range slices.Backward(children) {
			if child.ParentCall.Step() == step.Position {
				c.addChild(child)
			}
		}
	}
	return c
}

func (c *chart) addWaits(waits []wait) {
	c.Worked = c.To.Sub(c.From)
	for _, w := range waits {
		w.to = cmp.Or(w.to, c.To)
		length := max(0, w.to.Sub(w.from))
		total := distinct.Entry(&c.WaitTotals, waitTotal{Cause: w.cause}, func(t waitTotal) bool {
			return t.Cause == w.cause
		})
		total.Time += length
		c.Worked = max(0, c.Worked-length)

		next := c.stretch(w.from, w.to)
		if last := len(c.waits) - 1; last >= 0 && next.From-c.waits[last].To < leastStretch {
			c.waits[last].To = next.To
		} else {
			c.waits = append(c.waits, next)
		}
	}
}

func (c *chart) stretch(from, to time.Time) stretch {
	percent := func(t time.Time) float64 {
		return min(100, max(0, 100*float64(t.Sub(c.From))/float64(c.To.Sub(c.From))))
	}
	return stretch{percent(from), percent(to)}
}

func (c *chart) addCall(of call, nested bool) {
	if of.First.IsZero() {
		return
	}
	end := of.Last
	if of.Result == nil && of.Status != jobctx.StatusDenied && of.Status != jobctx.StatusStopped {
		end = c.To
	}
	row := chartRow{Name: of.Name(), Call: of.Position, Nested: nested, Status: string(of.Status)}
	c.add(row, of.First, end, c.waits)
}

// addChild draws as a wait the time before the child started. Its own page has its later waits.
func (c *chart) addChild(child jobctx.Job) {
	end := cmp.Or(child.EndedAt, c.To)
	row := chartRow{
		Name: string(child.ParentCall) + " → " + child.Routine, Job: child.ID, Nested: true,
		Status: string(child.State),
	}
	c.add(row, child.CreatedAt, end, []stretch{c.stretch(child.CreatedAt, cmp.Or(child.StartedAt, end))})
}

func (c *chart) add(row chartRow, from, to time.Time, waits []stretch) {
	row.Bar, row.Took = c.stretch(from, to), max(0, to.Sub(from))
	for _, w := range waits {
		within := stretch{max(w.From, row.Bar.From), min(w.To, row.Bar.To)}
		if within.To-within.From >= leastStretch {
			row.Waits = append(row.Waits, within)
		}
	}
	row.Bar.From = min(row.Bar.From, 100-leastStretch)
	c.Rows = append(c.Rows, row)
}
