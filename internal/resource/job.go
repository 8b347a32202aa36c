package resource

import "github.com/remit-run/remit/jobctx"

// A JobFilter picks jobs. The zero value picks the newest 50.
type JobFilter struct {
	Routine string
	State   jobctx.State
	// Parent, a job's full id, picks the jobs that it started.
	Parent jobctx.JobID
	// Before continues a listing after the job with this id.
	Before jobctx.JobID
	Limit  int
}

// A Cursor is a place in a job's journal. The zero value is its start.
type Cursor struct {
	// Seq is the last event read, and Part the last piece of output after it.
	Seq, Part int64
	// Output asks for call_output entries among the events.
	Output bool
}

// States are all the states of a job, the live ones first.
var States = []jobctx.State{
	jobctx.Running, jobctx.Waiting, jobctx.Queued, jobctx.Failed, jobctx.Succeeded, jobctx.Cancelled, jobctx.Skipped,
}

// A JobStatus is a job with why it is not moving.
type JobStatus struct {
	jobctx.Job
	// Obstacle says what keeps a queued job from starting.
	Obstacle string `json:"obstacle,omitzero"`
	// WaitsFor says what else a queued or waiting job waits for: a slot, a lock, a backoff, a time or its children.
	WaitsFor string `json:"waits_for,omitzero"`
	// Ask is the one that a waiting job waits for.
	Ask *jobctx.Approval `json:"ask,omitzero"`
	ModelWork
	// These name who asked for the job, and who cancelled or retried it.
	TriggeredBy string `json:"triggered_by,omitzero"`
	CancelledBy string `json:"cancelled_by,omitzero"`
	RetriedBy   string `json:"retried_by,omitzero"`
	// RetriedAs is the job that retries this one.
	RetriedAs jobctx.JobID `json:"retried_as,omitzero"`
	// Events is how long its journal is, without its output.
	Events int64 `json:"-"`
}

// A Trigger is what a caller adds to a stored routine to make one job.
type Trigger struct {
	Inputs jobctx.Vars
	// Key makes the request idempotent: another with the same key, for the same routine, gets the same job.
	Key string
	// Overrides hold for this job alone, and can only narrow it: verbose, node, exec=sandbox or a narrower autonomy.
	Overrides map[string]string
	// Limit is a further layer for this job alone.
	Limit *jobctx.Context
}

// A BackfillRequest names some days, as in 2006-01-02, in a routine's zone. Both are included.
type BackfillRequest struct {
	From   string      `json:"from"`
	To     string      `json:"to"`
	Inputs jobctx.Vars `json:"inputs,omitzero"`
}

// A Backfill says what became of the slots in some days.
type Backfill struct {
	// Jobs are the new ones, oldest slot first.
	Jobs []jobctx.Job `json:"jobs"`
	// LeftAlone counts the slots that have succeeded or are under way.
	LeftAlone int `json:"left_alone"`
}
