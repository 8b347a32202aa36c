package execution

import (
	"context"

	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// A Session runs the steps of one claimed job. Indexes are those of Work.AllSteps.
// Only calls of Step for the items of one step may overlap.
type Session interface {
	// Check returns a Halt if a step that has yet to run is sure not to work on this worker.
	Check() error
	// Step returns the outcome of a step's call: from the journal if it has one, and otherwise by deciding and
	// running it. The error is a Halt. That of an item stops that item alone.
	Step(ctx context.Context, call StepCall) (Outcome, error)
	// Past returns where the step at an index stands in the journal, and its latest outcome.
	Past(index int) (jobctx.CallStatus, Outcome)
	// Skip records that a step's call is not made.
	Skip(call StepCall, why string)
	// Announce records how many items a step has.
	Announce(index, items int)
	// Conclude records an outcome that no tool gave, unless the journal has one, and returns the journal's.
	Conclude(call StepCall, outcome Outcome) Outcome
	// Recall returns the values that the routine had remembered under some keys when the job first asked.
	Recall(ctx context.Context, keys []string) (jobctx.Vars, error)
	// StepsEnding returns how the steps before finally ended, or nil if they have yet to.
	StepsEnding() *Ending
	// Portable reports whether the job could resume on another machine.
	Portable() bool
	// Close removes a scratch folder that was left empty.
	Close()
}

// A StepCall is a step's own call or, if the step has a for_each, that for one item.
type StepCall struct {
	Index int
	// Item counts from 1, and is 0 without one. ItemText is the item as $ITEM has it.
	Item     int
	ItemText string
	Values   Values
	// Env is given to commands as it is, beneath the step's own.
	Env jobctx.Vars
	// Keep is set if the outcome needs its Streams.
	Keep bool
	// Warning is recorded with the call's start.
	Warning string
}

// Position returns the call's place in the job.
func (c StepCall) Position() jobctx.Position { return jobctx.StepPosition(c.Index).Item(c.Item) }

// Values gives what a step's templates refer to.
type Values = template.Values
