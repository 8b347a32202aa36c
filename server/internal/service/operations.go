package service

import "github.com/remit-run/remit/internal/resource"

// An Operation is something that a caller can ask for.
type Operation struct {
	// Action is the name of the command that does it.
	Action string
	Scope  resource.Scope
	// InstallationWide keeps it from callers who are limited to some routines.
	InstallationWide bool
	// on is what its target names, so that a refusal can be found under the routine that it concerns.
	on targetKind
}

// A targetKind is a kind of record that belongs to a routine.
type targetKind int

const (
	aRoutine targetKind = iota + 1
	aJob
	anAsk
	aGrant
)

const (
	read    = resource.ScopeRead
	write   = resource.ScopeWrite
	approve = resource.ScopeApprove
	admin   = resource.ScopeAdmin
)

// The operations on routines.
var (
	ReadRoutines = Operation{Action: "routines", Scope: read, on: aRoutine}
	Apply        = Operation{Action: "apply", Scope: admin, on: aRoutine}
	Delete       = Operation{Action: "delete", Scope: admin, on: aRoutine}
	Pause        = Operation{Action: "pause", Scope: write, on: aRoutine}
	Resume       = Operation{Action: "resume", Scope: write, on: aRoutine}
	Revoke       = Operation{Action: "revoke", Scope: admin, on: aRoutine}
	SetOverrides = Operation{Action: "set", Scope: admin, on: aRoutine}
	ReadState    = Operation{Action: "state", Scope: read, on: aRoutine}
	Forget       = Operation{Action: "state --forget", Scope: admin, on: aRoutine}
	Repin        = Operation{Action: "repin", Scope: admin, on: aRoutine}
	Learn        = Operation{Action: "learn", Scope: read, on: aRoutine}
	Check        = Operation{Action: "check", Scope: read, on: aRoutine}
	Replay       = Operation{Action: "replay", Scope: read, on: aRoutine}
	Explain      = Operation{Action: "explain", Scope: read, on: aRoutine}
)

// The operations on jobs.
var (
	Trigger      = Operation{Action: "trigger", Scope: write, on: aRoutine}
	Backfill     = Operation{Action: "backfill", Scope: write, on: aRoutine}
	Submit       = Operation{Action: "run", Scope: admin, on: aRoutine}
	ReadJobs     = Operation{Action: "jobs", Scope: read, on: aRoutine}
	ShowJob      = Operation{Action: "show", Scope: read, on: aJob}
	ReadEvents   = Operation{Action: "logs", Scope: read, on: aJob}
	ReadArtifact = Operation{Action: "artifacts", Scope: read, on: aJob}
	Cancel       = Operation{Action: "cancel", Scope: write, on: aJob}
	Retry        = Operation{Action: "retry", Scope: write, on: aJob}
	Report       = Operation{Action: "report", Scope: read}
)

// The operations on asks and grants.
var (
	ReadApprovals = Operation{Action: "approvals", Scope: read, on: anAsk}
	Approve       = Operation{Action: "approve", Scope: approve, on: anAsk}
	Deny          = Operation{Action: "deny", Scope: approve, on: anAsk}
	ReadGrants    = Operation{Action: "grants", Scope: admin}
	RemoveGrant   = Operation{Action: "grants remove", Scope: admin, on: aGrant}
)

// The operations on the installation as a whole.
var (
	ReadWorkers  = Operation{Action: "workers", Scope: read}
	ReadTools    = Operation{Action: "tool list", Scope: read}
	AddTool      = Operation{Action: "tool add", Scope: admin, InstallationWide: true}
	RemoveTool   = Operation{Action: "tool remove", Scope: admin, InstallationWide: true}
	ReadMetrics  = Operation{Action: "metrics", Scope: read}
	ReadAudit    = Operation{Action: "audit", Scope: admin}
	RotateKey    = Operation{Action: "secret rotate", Scope: admin, InstallationWide: true}
	Diagnose     = Operation{Action: "doctor", Scope: admin, InstallationWide: true}
	ReadTokens   = Operation{Action: "token list", Scope: admin, InstallationWide: true}
	CreateToken  = Operation{Action: "token create", Scope: admin, InstallationWide: true}
	RevokeToken  = Operation{Action: "token revoke", Scope: admin, InstallationWide: true}
	Login        = Operation{Action: "login", Scope: admin, InstallationWide: true}
	SignOutAll   = Operation{Action: "login --revoke-all", Scope: admin, InstallationWide: true}
	ReadSecrets  = Operation{Action: "secret list", Scope: admin, InstallationWide: true}
	SetSecret    = Operation{Action: "secret set", Scope: admin, InstallationWide: true}
	DeleteSecret = Operation{Action: "secret delete", Scope: admin, InstallationWide: true}
)
