package execution

import (
	"context"
	"time"

	"github.com/remit-run/remit/internal/binding"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// A Claim is a job that a worker has claimed, with all that it needs of that worker.
type Claim struct {
	*ClaimedJob
	Journal  Journal
	Lease    Lease
	Secrets  Secrets
	Grants   Grants
	Memory   Memory
	Children Children
	Tools    ToolStore
	// Now tells the time on the clock that stamps the journal.
	Now func() time.Time
	// Recording outlasts the calls' contexts, so that a stopped call's result is still written.
	Recording context.Context
}

// A ClaimedJob is a job with all that it has done before.
type ClaimedJob struct {
	// Job has its true plan, with nothing masked.
	Job jobctx.Job
	// Events is the journal so far.
	Events []Entry
	// Approvals are the job's earlier asks, oldest first.
	Approvals []jobctx.Approval
	// Ran is the running time used up.
	Ran time.Duration
	// InFinally is set once its steps have ended, and HasChildren once it has started a job.
	InFinally, HasChildren bool
}

// An Entry is an event as the running job writes and reads it.
type Entry struct {
	jobctx.Event
	// Private is what masking removed. It is stored encrypted.
	Private []byte
}

// A Journal keeps what one job does. Its writes wait out a database outage, and fail once the lease is lost.
type Journal interface {
	// Record adds an event to those that the next write makes durable. Private is as in Entry.
	Record(event jobctx.Event, private []byte)
	// RecordWith is Record for an event that has an effect. One write makes both durable, so it happens once.
	RecordWith(entry Entry, effect Effect)
	// Flush makes the recorded events durable. It returns the reason, if the job has been told to stop.
	Flush(ctx context.Context) (stop jobctx.Reason, err error)
	// Log adds a piece of a call's output to the job's log.
	Log(ctx context.Context, call jobctx.Position, text string) error
	// SaveArtifact stores the job's artifact, an archive, in place of any earlier one.
	SaveArtifact(ctx context.Context, archive []byte) error
}

// An Effect is what a call changes in the database. The zero value is none.
type Effect struct {
	// Message is sent to the routine's targets.
	Message string
	// Remember is kept for the routine's later jobs. Untrusted marks those that read it.
	Remember  jobctx.Vars
	Untrusted bool
}

// Memory holds what routines have remembered.
type Memory interface {
	// Remembered returns a routine's values, by key.
	Remembered(ctx context.Context, routine string) ([]resource.Remembered, error)
}

// A Lease is a worker's right to run one job.
type Lease interface {
	// Deadline tells until when the lease surely holds. A call that could be run again elsewhere is ended then.
	Deadline() time.Time
	// Draining returns why no further call should start, or "" while one may.
	Draining() jobctx.Reason
	// PinToMachine keeps the job on this machine, where its files are, from the journal's next write on.
	PinToMachine()
}

// Secrets are the installation's stored secrets.
type Secrets interface {
	// Secret returns one secret, for a step that names it.
	Secret(ctx context.Context, name string) (binding.Secret, error)
	// SecretValues returns all of them, sorted, to be masked.
	SecretValues(ctx context.Context) ([]string, error)
}

// Grants are the standing answers that people have given to asks.
type Grants interface {
	// Grant returns a routine's grant for the call that has a key, or nil.
	Grant(ctx context.Context, routine, key string) (*resource.Grant, error)
}
