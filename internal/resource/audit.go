package resource

import (
	"time"

	"github.com/remit-run/remit/jobctx"
)

// An AuditEntry is one change, or one refused operation.
type AuditEntry struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	By   string    `json:"by"`
	// Action is the name of the command that does it, and Target what it acted on.
	Action  string `json:"action"`
	Target  string `json:"target"`
	Allowed bool   `json:"allowed"`
	// Routine and Job are those that it concerns, if any.
	Routine string       `json:"routine,omitzero"`
	Job     jobctx.JobID `json:"job,omitzero"`
	// Detail says more of a change, or why the operation was refused.
	Detail string `json:"detail,omitzero"`
}

// An AuditFilter picks entries. The zero value picks the newest 50.
type AuditFilter struct {
	// By is a caller as the record names them, such as "token ci", or only the name.
	By              string
	Action, Routine string
	Since           time.Time
	// Refused leaves out what was allowed.
	Refused bool
	// Before continues a listing after the entry with this id.
	Before string
	Limit  int
}
