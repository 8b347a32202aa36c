package jobctx

import "slices"

// A State is where a job is in its life.
type State string

// The states of a job.
const (
	Queued    State = "queued"
	Running   State = "running"
	Waiting   State = "waiting"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	Skipped   State = "skipped"
)

// next is the whole life of a job. A state without a row is final.
var next = map[State][]State{
	Queued:  {Running, Waiting, Failed, Cancelled},           // Waiting: stopped, but for children that have yet to end
	Running: {Succeeded, Failed, Waiting, Queued, Cancelled}, // Queued: a backoff, a shutdown or a lost lease
	Waiting: {Queued, Failed, Cancelled},
}

// CanBecome reports whether a job may go from s to another state.
func (s State) CanBecome(to State) bool { return slices.Contains(next[s], to) }

// Ended reports whether s is final.
func (s State) Ended() bool { return len(next[s]) == 0 }

// A Reason says why a job or a call did not succeed, or why a job went back to the queue.
type Reason string

// The reasons.
const (
	ReasonDenied          Reason = "denied"
	ReasonToolError       Reason = "tool_error"
	ReasonModelError      Reason = "model_error"
	ReasonTimeout         Reason = "timeout"
	ReasonInterrupted     Reason = "interrupted"
	ReasonApprovalDenied  Reason = "approval_denied"
	ReasonApprovalExpired Reason = "approval_expired"
	ReasonBudget          Reason = "budget"
	ReasonResourceLimit   Reason = "resource_limit"
	ReasonGaveUp          Reason = "gave_up"
	ReasonUnverified      Reason = "unverified"
	ReasonWorkspaceLost   Reason = "workspace_lost"
	ReasonCrashLoop       Reason = "crash_loop"
	ReasonCancelled       Reason = "cancelled"
	ReasonReplaced        Reason = "replaced"
	ReasonRevoked         Reason = "revoked"
	ReasonOverlap         Reason = "overlap"
	ReasonMissed          Reason = "missed"
	ReasonBackoff         Reason = "backoff"
	ReasonShutdown        Reason = "shutdown"
	ReasonPolicyChanged   Reason = "policy_changed"
	ReasonChildren        Reason = "children"
	ReasonWait            Reason = "wait"
	ReasonFinally         Reason = "finally"
	ReasonPaused          Reason = "paused"
	ReasonLeaseLost       Reason = "lease_lost"
)
