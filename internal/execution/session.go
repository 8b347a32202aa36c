package execution

import (
	"context"

	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// A Session runs the steps of one claimed job. It is not for concurrent use.
type Session interface {
	// Check returns a Halt if a step that has yet to run is sure not to work on this worker.
	Check() error
	// Step returns the outcome of the step at an index: from the journal if it has
	// one, and otherwise by deciding and running it. The error is a Halt.
	Step(ctx context.Context, index int, values Values) (Outcome, error)
	// Skip records that the step at an index does not run.
	Skip(index int, why string)
	// Portable reports whether the job could resume on another machine.
	Portable() bool
	// Close removes a scratch folder that was left empty.
	Close()
}

// An Outcome is how a step ended.
type Outcome struct {
	Output string
	// Reason is empty if the step succeeded. Otherwise Error says what went wrong.
	Reason jobctx.Reason
	Error  string
	// Final is set for a failure that ends the job, whatever may_fail says.
	Final bool
}

// Values gives what a step's templates refer to.
type Values = template.Values
