package resource

import (
	"time"

	"github.com/remit-run/remit/jobctx"
)

// A JobSearch picks jobs by more than a JobFilter can.
type JobSearch struct {
	JobFilter
	// Text is the start or the end of a job's id, or a part of its routine's name or of an input, as in NAME=VALUE.
	// The case of the letters A to Z does not matter.
	Text   string
	Reason jobctx.Reason
	// Since leaves out the jobs that had ended by then, and Until those that were made later.
	Since, Until time.Time
}

// FoundJobs are the result of one part of a search, newest first. A search looks at only so many jobs at a time.
type FoundJobs struct {
	Jobs []jobctx.Job
	// Next is the Before that carries the search on. It is empty once every job has been looked at.
	Next jobctx.JobID
	// Reached is when the last job that was looked at was made.
	Reached time.Time
}

// A RoutineSearch picks up to Limit of the routines whose name holds Text, and comes after After.
type RoutineSearch struct {
	Text, After string
	Limit       int
}

// A Pin counts the queued jobs of a routine that only the worker of one name may run.
type Pin struct {
	Node string `json:"node"`
	Jobs int    `json:"jobs"`
}

// A Placement says whether a routine's jobs have a worker to go to.
type Placement struct {
	// Node is the worker that new jobs are pinned to, if any. Absent is set if no such worker serves their queue.
	Node   string
	Absent bool
	// Nodes are the names of the live workers that serve that queue.
	Nodes []string
	// Stalled are the pins of queued jobs that name none of them.
	Stalled []Pin
}

// BackfillProgress says how far a routine's latest backfill has got.
type BackfillProgress struct {
	// First and Last are its earliest and its latest slot.
	First, Last time.Time
	Jobs        map[jobctx.State]int
}
