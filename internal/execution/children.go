package execution

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// Children are the jobs that one claimed job starts. It is safe for concurrent use.
type Children interface {
	// Find returns the child that an attempt at a call started, or nil.
	Find(ctx context.Context, call jobctx.Position, attempt int) (*Child, error)
	// Routine returns a stored routine, masked, as Prepare would use it.
	Routine(ctx context.Context, name string) (jobctx.Routine, error)
	// Prepare makes a child. It exists only once a Suspend that carries it is stored.
	Prepare(ctx context.Context, req ChildRequest) (*NewChild, error)
	// Spent returns what the models of each job's descendants have used.
	Spent(ctx context.Context, jobs []jobctx.JobID) (map[jobctx.JobID]jobctx.Usage, error)
}

// A ChildRequest is a call of run_routine that the gate has allowed.
type ChildRequest struct {
	Routine string
	Inputs  jobctx.Vars
	Call    jobctx.Position
	Attempt int
	// Ancestors are the caller and its own.
	Ancestors []jobctx.Ancestor
	Untrusted bool
	// Timeout, if set, shortens the child's.
	Timeout    time.Duration
	KeepOutput bool
}

// A NewChild is a job that has yet to be stored.
type NewChild struct {
	Job     jobctx.Job
	Attempt int
	// Version is that of the stored routine that it was made from.
	Version int64
	// Overlap is set if it takes turns with others of its routine.
	Overlap jobctx.Overlap
	// Inherited starts its journal, if it carries on from the child of a job that is being retried.
	Inherited []Entry
}

// A Child is a stored job that a call started.
type Child struct {
	ID      jobctx.JobID
	Routine string
	Call    jobctx.Position
	Attempt int
	State   jobctx.State
	Reason  jobctx.Reason
	Detail  string
	// Last is the call_end of its last step before finally, and Untrusted its mark. They are set once it has ended.
	Last      Entry
	Untrusted bool
}

// Result returns the call_end of the call that started a child which has ended.
func (c *Child) Result() Entry {
	last := &c.Last
	end := Entry{Private: last.Private, Event: jobctx.Event{
		Type: jobctx.CallEnd, Call: c.Call, Tool: jobctx.RunTool, Attempt: c.Attempt, Child: c.ID,
		OK: c.State == jobctx.Succeeded, Output: last.Output, Cut: last.Cut, Kept: last.Kept, Untrusted: c.Untrusted,
	}}
	if end.OK {
		return end
	}
	end.Reason, end.ExitCode = string(jobctx.ReasonToolError), last.ExitCode
	end.Error = fmt.Sprintf("%s (job %s) %s: %s", c.Routine, c.ID, c.State, cmp.Or(c.Detail, string(c.Reason)))
	if passesUp[c.Reason] {
		end.Reason = string(c.Reason)
	}
	return end
}

// passesUp has the reasons of a child's that become its caller's.
var passesUp = map[jobctx.Reason]bool{
	jobctx.ReasonDenied: true, jobctx.ReasonApprovalDenied: true, jobctx.ReasonApprovalExpired: true,
	jobctx.ReasonBudget: true, jobctx.ReasonTimeout: true,
}
