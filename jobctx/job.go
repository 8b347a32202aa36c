package jobctx

import "time"

// A JobID names a job. Ids sort by the time of their making.
type JobID string

// An ApprovalID names one ask.
type ApprovalID string

// A WorkerID names one run of a worker.
type WorkerID string

// A Trigger says what made a job.
type Trigger string

// The triggers.
const (
	ByRun      Trigger = "run" // a routine that was handed over whole, and is not stored
	ByHand     Trigger = "trigger"
	ByBatch    Trigger = "batch"
	BySchedule Trigger = "schedule"
	ByWebhook  Trigger = "webhook"
	ByRetry    Trigger = "retry"
	ByParent   Trigger = "parent" // another job's call of run_routine
	ByAfter    Trigger = "after"  // the success of the routine that `after` names
	ByBackfill Trigger = "backfill"
)

// A Job is the record of one run of a routine.
type Job struct {
	ID      JobID   `json:"id"`
	Routine string  `json:"routine"`
	State   State   `json:"state"`
	Reason  Reason  `json:"reason"`
	Detail  string  `json:"detail,omitzero"`
	Worker  string  `json:"worker"`
	Trigger Trigger `json:"trigger"`
	Queue   string  `json:"queue"`
	Node    string  `json:"node,omitzero"`
	// Machine is the data folder's id, once the job can resume nowhere else.
	Machine string `json:"machine,omitzero"`
	// Missed counts the slots that a skipped record stands for.
	Missed int `json:"missed,omitzero"`
	// Parent is the job that started this one, and ParentCall the call with which it did.
	Parent     JobID    `json:"parent,omitzero"`
	ParentCall Position `json:"parent_call,omitzero"`
	// ToolsVersion says which built tools there were when the job was made. It keeps those. Zero means none.
	ToolsVersion int64 `json:"tools_version,omitzero"`

	ScheduledAt *time.Time `json:"scheduled_at"`
	CreatedAt   time.Time  `json:"created_at"`
	StartedAt   time.Time  `json:"started_at,omitzero"`
	EndedAt     time.Time  `json:"ended_at,omitzero"`

	// Approval is the stored context. It is nil if the job has none that can be read.
	Approval *Context `json:"approval"`
	// Plan has credentials masked, except in a job that a worker has claimed.
	Plan Plan `json:"plan"`
}

// Slot returns the time that the job stands for: that of its schedule, or else that of its trigger.
func (j *Job) Slot() time.Time {
	switch {
	case j.ScheduledAt != nil:
		return *j.ScheduledAt
	case !j.Plan.TriggeredAt.IsZero():
		return j.Plan.TriggeredAt
	}
	return j.CreatedAt
}

// A Plan is all that is frozen when a job is made, besides its context.
type Plan struct {
	Work
	File      string    `json:"file,omitzero"`
	Overrides Overrides `json:"overrides,omitzero"`
	// Limit narrows this one job, as the override layer.
	Limit *Context `json:"limit,omitzero"`
	// Policy is the worker's policy that the job was started under. It holds wherever the job carries on.
	Policy *Context `json:"policy,omitzero"`
	// PolicyFile is where that policy was read from, if it names servers or models that `remit continue` needs.
	PolicyFile string `json:"policy_file,omitzero"`
	// Untrusted is set if the inputs, or inherited results, came from outside.
	Untrusted bool `json:"untrusted,omitzero"`
	// RetryOf is the job whose finished results this one inherits.
	RetryOf JobID `json:"retry_of,omitzero"`
	// Scratch is the job whose scratch folder this one works in. Empty means its own.
	Scratch JobID `json:"scratch,omitzero"`
	// TriggeredAt is the slot of the job that caused this one: its parent, or one that it retries or follows.
	TriggeredAt time.Time `json:"triggered_at,omitzero"`
	// Follows is the job whose success started this one, by `after`.
	Follows JobID `json:"follows,omitzero"`
	// Reaches are as Work.Reach, for each token that triggered the job or retried it.
	Reaches [][]string `json:"reaches,omitzero"`
	// Ancestors are the jobs that led to this one, its parent first.
	Ancestors []Ancestor `json:"ancestors,omitzero"`
	// Attached is set if the job is cancelled once the process that it is reserved for has gone.
	Attached bool `json:"attached,omitzero"`
	// KeepOutput is set if the parent uses the stdout or stderr of the job's last step.
	KeepOutput bool `json:"keep_output,omitzero"`
}
