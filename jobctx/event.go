package jobctx

import (
	"encoding/json"
	"time"
)

// An EventType says what an Event reports.
type EventType string

// The types of event.
const (
	JobQueued         EventType = "job_queued"
	JobStart          EventType = "job_start"
	JobRequeued       EventType = "job_requeued"
	JobEnd            EventType = "job_end"
	StepSkipped       EventType = "step_skipped"
	CallStart         EventType = "call_start"
	CallEnd           EventType = "call_end"
	CallDenied        EventType = "call_denied"
	CallMemo          EventType = "call_memo"
	ApprovalRequested EventType = "approval_requested"
	ApprovalDecided   EventType = "approval_decided"
	// JobParked says that the job has given up its slot, to wait for its children or for a time.
	JobParked EventType = "job_parked"
	// StateRead holds what the routine had remembered when the job began.
	StateRead EventType = "state_read"
	// StepItems says how many items a step's for_each has.
	StepItems EventType = "step_items"
	// FinallyStart says how the job's steps ended. The steps of finally follow it.
	FinallyStart EventType = "finally_start"
	// CallOutput is a piece of a call's log. It has no seq of its own, and only readers that ask for output see it.
	CallOutput EventType = "call_output"
)

// Uses is what a call needed of its layers.
type Uses struct {
	// Rules are the narrowest that cover the call. A destructive command's is an ask.
	Rules []Rule `json:"rules,omitzero"`
	// ByModel is set if a model chose the call.
	ByModel bool `json:"by_model,omitzero"`
	Scopes
	// Refused has the entries that would have let through what the sandbox refused the call's commands.
	Refused *Scopes `json:"refused,omitzero"`
}

// An Event is one entry of a job's journal. The journal is both the record that
// people read and what a worker replays to resume the job.
type Event struct {
	V    int       `json:"v,omitzero"`
	Job  JobID     `json:"job,omitzero"`
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Type EventType `json:"type"`

	// Of job_queued and job_start. Scopes are keyed by layer, and by "layer:of" where Permission.Of is set.
	Routine     string            `json:"routine,omitzero"`
	Worker      string            `json:"worker,omitzero"`
	Workspace   string            `json:"workspace,omitzero"`
	Tools       []ToolName        `json:"tools,omitzero"`
	Permissions []Permission      `json:"permissions,omitzero"`
	Scopes      map[string]Scopes `json:"scopes,omitzero"`
	Overrides   Overrides         `json:"overrides,omitzero"`

	// Of calls.
	Call    Position        `json:"call,omitzero"`
	Tool    ToolName        `json:"tool,omitzero"`
	Step    string          `json:"step,omitzero"`
	Attempt int             `json:"attempt,omitzero"`
	Params  json.RawMessage `json:"params,omitzero"`
	// Digest identifies a sub-call, so that a replay notices a tool that asks for another.
	Digest string `json:"digest,omitzero"`
	// Summary is the call's main parameter.
	Summary   string `json:"summary,omitzero"`
	OK        bool   `json:"ok,omitzero"`
	Output    string `json:"output,omitzero"`
	Error     string `json:"error,omitzero"`
	Uses      *Uses  `json:"uses,omitzero"`
	Untrusted bool   `json:"untrusted,omitzero"`
	Inherited bool   `json:"inherited,omitzero"`
	// Logged is set if the output is in the job's log as well.
	Logged bool `json:"logged,omitzero"`
	// Cut is set if later steps get only the head and the tail of the output as .output.
	Cut bool `json:"cut,omitzero"`
	// Kept is set if the call's stdout and stderr are stored, encrypted, for later steps.
	Kept bool `json:"kept,omitzero"`
	// ExitCode is that of a command that failed by exiting.
	ExitCode int `json:"exit_code,omitzero"`
	// Child is the job that a call of run_routine started.
	Child JobID `json:"child,omitzero"`
	// Item is the start of the item that the call is for. Items is the number of them, in a step_items.
	Item  string `json:"item,omitzero"`
	Items int    `json:"items,omitzero"`

	// Of call_memo: what a tool noted in order to resume, such as a model's reply.
	Memo  string          `json:"memo,omitzero"`
	Data  json.RawMessage `json:"data,omitzero"`
	Usage Usage           `json:"usage,omitzero"`

	// A verdict's fields. Reason is also why a call or the job ended.
	Action       Action      `json:"action,omitzero"`
	Layer        LayerName   `json:"layer,omitzero"`
	Rule         string      `json:"rule,omitzero"`
	Requirement  Requirement `json:"requirement,omitzero"`
	Reason       string      `json:"reason,omitzero"`
	Subject      string      `json:"subject,omitzero"`
	Remedy       string      `json:"remedy,omitzero"`
	MoreRemedies string      `json:"more_remedies,omitzero"`

	// Of approvals.
	ApprovalID ApprovalID `json:"approval_id,omitzero"`
	Decision   Decision   `json:"decision,omitzero"`
	By         string     `json:"by,omitzero"`
	Note       string     `json:"note,omitzero"`

	// Of job_end, job_requeued, job_parked and finally_start.
	State  State  `json:"state,omitzero"`
	Detail string `json:"detail,omitzero"`
}

// plainEvent is an Event without its MarshalJSON.
type plainEvent Event

// MarshalJSON writes the fields that an event's type promises even where they are empty.
func (e Event) MarshalJSON() ([]byte, error) {
	if e.Type == CallEnd {
		return json.Marshal(struct {
			plainEvent
			OK     bool   `json:"ok"`
			Output string `json:"output"`
		}{plainEvent(e), e.OK, e.Output})
	}
	if e.Type == JobEnd {
		return json.Marshal(struct {
			plainEvent
			Reason string `json:"reason"`
		}{plainEvent(e), e.Reason})
	}
	return json.Marshal(plainEvent(e))
}

// Verdict returns the verdict that the event carries.
func (e Event) Verdict() Verdict {
	return Verdict{
		Action: e.Action, Layer: e.Layer, Rule: e.Rule, Requirement: e.Requirement, Reason: e.Reason,
		Subject: e.Subject, Remedy: e.Remedy, MoreRemedies: e.MoreRemedies,
	}
}
