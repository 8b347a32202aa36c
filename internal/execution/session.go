package execution

import (
	"cmp"
	"context"
	"time"

	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// A Session runs the steps of one claimed job. It is not for concurrent use.
type Session interface {
	// Check returns a Halt if a step that has yet to run is sure not to work on this worker.
	Check() error
	// Step returns the outcome of the step at an index: from the journal if it has
	// one, and otherwise by deciding and running it. The error is a *Halt.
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

// A Halt stops a job's present run. Once a call has returned one, so does every later call.
type Halt struct {
	// State is what the job becomes: Waiting, Queued, Failed or Cancelled.
	State  jobctx.State
	Reason jobctx.Reason
	Detail string
	// Delay is how long a queued job waits.
	Delay time.Duration
	// Ask is what a waiting job waits for.
	Ask jobctx.Approval
}

func (h *Halt) Error() string {
	if h.State == jobctx.Waiting {
		return "the job waits for a person"
	}
	return cmp.Or(h.Detail, string(h.Reason))
}

// A Claim is a job that a worker has claimed.
type Claim struct {
	Store *storage.Store
	Lease *storage.Lease
	Past  storage.Past
	// Deadline tells until when the lease surely holds. A call that could be run again elsewhere is ended then.
	Deadline func() time.Time
	// Draining returns why no further call should start, or "" while one may.
	Draining func() jobctx.Reason
	// Recording outlasts the calls' contexts, so that a stopped call's result is still written.
	Recording context.Context
}

// Values gives the inputs and step outputs that a step's templates refer to.
type Values func(template.Ref) (string, error)
