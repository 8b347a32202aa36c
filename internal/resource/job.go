package resource

import "github.com/remit-run/remit/jobctx"

// A JobFilter picks jobs. The zero value picks the newest 50.
type JobFilter struct {
	Routine string
	State   jobctx.State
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
