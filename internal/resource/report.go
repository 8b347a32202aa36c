package resource

import (
	"time"

	"github.com/remit-run/remit/jobctx"
)

// A Report is the morning's summary.
type Report struct {
	Since time.Time `json:"since"`
	// Asks and Stopped need a person. The latter are routines that paused themselves, whose file is
	// broken, or that are overdue.
	Asks    []jobctx.Approval `json:"asks"`
	Stopped []Routine         `json:"stopped"`
	// Stalled need one too: their jobs cannot start.
	Stalled []Stall `json:"stalled"`
	// Files need one too: no stored routine comes from them, since they have never been applied.
	Files []FileProblem `json:"files"`

	Failed    []Tally `json:"failed"`
	Missed    []Tally `json:"missed"`
	Cancelled []Tally `json:"cancelled"`
	Live      []Tally `json:"live"`
	Succeeded []Tally `json:"succeeded"`

	// Agents are the jobs among those in which a model worked, up to the latest 100 of each routine.
	Agents []AgentJob `json:"agents,omitzero"`
}

// A Tally counts the jobs of one routine that share an outcome.
type Tally struct {
	Routine string        `json:"routine"`
	State   jobctx.State  `json:"state"`
	Reason  jobctx.Reason `json:"reason"`
	// Count includes every slot that a skipped record stands for.
	Count  int          `json:"count"`
	Latest jobctx.JobID `json:"latest"`
	// Detail says why the latest failed.
	Detail string `json:"detail,omitzero" gorm:"-"`
}

// A StallCause says why jobs cannot start.
type StallCause string

// The causes of a stall.
const (
	NoWorker  StallCause = "no_worker"
	SlotsFull StallCause = "slots_full"
)

// A Stall is queued jobs of one routine that will not start unless a person does something.
type Stall struct {
	Routine string     `json:"routine"`
	Cause   StallCause `json:"cause"`
	// Count is how many wait, and Job the oldest of them.
	Count  int          `json:"count"`
	Job    jobctx.JobID `json:"job"`
	Detail string       `json:"detail"`
}

// A Lesson is the smallest strict context that covers the calls of a routine that ran.
type Lesson struct {
	Approval *jobctx.Context `json:"approval"`
	Jobs     int             `json:"jobs"`
	Calls    int             `json:"calls"`
	// Notes say where the context had to be wider than what was seen.
	Notes []string `json:"notes,omitzero"`
}
