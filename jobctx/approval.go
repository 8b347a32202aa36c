package jobctx

import (
	"encoding/json"
	"time"
)

// A Decision is the state of an ask.
type Decision string

// The states of an ask.
const (
	Pending   Decision = "pending"
	Approved  Decision = "approved"
	Denied    Decision = "denied"
	Expired   Decision = "expired"
	Withdrawn Decision = "withdrawn" // its job was cancelled
)

// An Approval is an ask: one exact call that waits for a person. Credentials in it are masked.
type Approval struct {
	ID      ApprovalID      `json:"id"`
	Job     JobID           `json:"job"`
	Routine string          `json:"routine"`
	Call    Position        `json:"call"`
	Tool    ToolName        `json:"tool"`
	Params  json.RawMessage `json:"params"`
	// Summary is the call's main parameter, and Subject the part of it that caused the ask.
	Summary string    `json:"summary,omitzero"`
	Subject string    `json:"subject,omitzero"`
	Layer   LayerName `json:"layer"`
	Rule    string    `json:"rule"`
	Reason  string    `json:"reason"`

	// Callers are the jobs that led to this one, its parent first.
	Callers []Caller `json:"callers,omitzero"`

	Workspace string   `json:"workspace"`
	Exec      Exec     `json:"exec,omitzero"`
	Inputs    Vars     `json:"inputs,omitzero"`
	Env       Vars     `json:"env,omitzero"`
	Secrets   []string `json:"secrets,omitzero"`
	Diff      string   `json:"diff,omitzero"`
	// Runs lists the steps of the routine that a call of run_routine would start.
	Runs []string `json:"runs,omitzero"`
	// Pushes has what each `git push` in the call would send.
	Pushes []Push `json:"pushes,omitzero"`
	// Changed says what differs from when this same call was last approved, and ChangedDiff shows how.
	Changed     []string `json:"changed,omitzero"`
	ChangedDiff string   `json:"changed_diff,omitzero"`
	// Untrusted is set if the job has taken in content from outside, which its inputs and parameters may carry.
	Untrusted bool `json:"untrusted,omitzero"`
	// ByModel is set if a model chose the call. Said is what it wrote with it, which nobody has verified.
	ByModel bool   `json:"by_model,omitzero"`
	Said    string `json:"model_said,omitzero"`

	// Key is a digest of the call with its inputs, env and secret names.
	Key string `json:"key"`
	// GrantKey is what a standing grant is stored under. It is empty where none could answer the ask.
	GrantKey string `json:"grant_key,omitzero"`
	// Witness is the state of what the call would act on, as digests by name.
	Witness map[string]string `json:"witness,omitzero"`

	// Approvers are those of every context that names any. All must be satisfied.
	Approvers []Approvers `json:"approvers,omitzero"`
	// Requesters asked for the job, or for one that it goes back to. It is set only with Approvers.
	Requesters []string `json:"requesters,omitzero"`
	// Votes are the approvals so far. Needs is the least number of further ones, and MayApprove who can give them.
	// MayApprove is empty where the approvers have no names.
	Votes      []Vote   `json:"votes,omitzero"`
	Needs      int      `json:"needs,omitzero"`
	MayApprove []string `json:"may_approve,omitzero"`

	State     Decision  `json:"state"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
	DecidedBy string    `json:"decided_by,omitzero"`
	DecidedAt time.Time `json:"decided_at,omitzero"`
	Note      string    `json:"note,omitzero"`
}

// An Answer is a person's decision on an ask.
type Answer struct {
	// Approve is false for a denial.
	Approve bool
	// Always also makes a standing grant for the call.
	Always bool
	// By names who answers, for the record. It is required.
	By   string
	Note string
}

// Refusal says who denied the ask, with their note.
func (a Approval) Refusal() string {
	text := a.DecidedBy + " denied the call of " + string(a.Tool)
	if a.Note != "" {
		text += ": " + a.Note
	}
	return text
}

// Lapse says that the ask expired.
func (a Approval) Lapse() string {
	return "nobody answered the ask about " + string(a.Tool) + " in time"
}
