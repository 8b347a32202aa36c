package client

import (
	"github.com/remit-run/remit/internal/binding"
	"github.com/remit-run/remit/internal/resource"
)

// The values that the API carries, besides those of package jobctx.
type (
	// A Routine is a stored routine with its state.
	Routine = resource.Routine
	// A RoutineFilter picks routines. The zero value picks all.
	RoutineFilter = resource.RoutineFilter
	// A Pause says why a routine's schedule is stopped.
	Pause = resource.Pause
	// A Change is one entry in the record of who did what to a routine.
	Change = resource.Change
	// A FileProblem says why a file of a routines folder is not applied.
	FileProblem = resource.FileProblem
	// A Lesson is the smallest context that covers the calls of a routine that ran.
	Lesson = resource.Lesson

	// A Trigger is what a caller adds to a stored routine to make one job.
	Trigger = resource.Trigger
	// A BackfillRequest names some days, and a Backfill says what became of their slots.
	BackfillRequest = resource.BackfillRequest
	Backfill        = resource.Backfill
	// Remembered is a value that a job kept for its routine's later jobs.
	Remembered = resource.Remembered
	// A JobFilter picks jobs. The zero value picks the newest 50.
	JobFilter = resource.JobFilter
	// A JobStatus is a job with why it is not moving.
	JobStatus = resource.JobStatus
	// A Cursor is a place in a job's journal. The zero value is its start.
	Cursor = resource.Cursor
	// A Grant answers one exact call's asks in every job of a routine.
	Grant = resource.Grant

	// A Report sums up what needs a person, and what has happened.
	Report = resource.Report
	// A Tally counts the jobs of one routine that share an outcome.
	Tally = resource.Tally
	// A Stall is queued jobs of one routine that will not start unless a person does something.
	Stall = resource.Stall
	// A Worker is one running worker.
	Worker = resource.Worker
	// A Finding is the outcome of one trial of what an installation needs.
	Finding = resource.Finding

	// A CheckRequest is a routine to check, and a Check says what each of its steps may touch.
	CheckRequest = resource.CheckRequest
	Check        = resource.Check
	// An ExplainRequest is one call to decide, and an ExplainedCall is its verdict.
	ExplainRequest = resource.ExplainRequest
	ExplainedCall  = resource.ExplainedCall

	// A ReplayRequest is a change to try on recorded calls, and a Replay has each ReplayedCall whose verdict changes.
	ReplayRequest = resource.ReplayRequest
	Replay        = resource.Replay
	ReplayedCall  = resource.ReplayedCall

	// An AuditEntry is one change, or one refused operation.
	AuditEntry = resource.AuditEntry
	// An AuditFilter picks entries. The zero value picks the newest 50.
	AuditFilter = resource.AuditFilter

	// A Scope is something that a caller may do.
	Scope = resource.Scope
	// A Credential is what a token or a session lets its bearer do.
	Credential = resource.Credential
	// A Token is a new credential with its secret.
	Token = resource.Token
	// A SignInLink signs one browser in to the pages, once.
	SignInLink = resource.SignInLink
	// A Secret describes a stored secret, without its value.
	Secret = resource.Secret
	// A Binding says where a secret that commands cannot read may be used.
	Binding = binding.Binding
)

// The scopes. Only ScopeAdmin includes others.
const (
	ScopeRead    = resource.ScopeRead
	ScopeWrite   = resource.ScopeWrite
	ScopeApprove = resource.ScopeApprove
	ScopeAdmin   = resource.ScopeAdmin
)
