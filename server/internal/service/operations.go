package service

import "github.com/remit-run/remit/internal/resource"

// An Operation is something that a caller can ask for.
type Operation struct {
	// Action is the name of the command that does it.
	Action string
	Scope  resource.Scope
	// InstallationWide keeps it from callers who are limited to some routines.
	InstallationWide bool
}

const (
	read    = resource.ScopeRead
	write   = resource.ScopeWrite
	approve = resource.ScopeApprove
	admin   = resource.ScopeAdmin
)

// The operations on routines.
var (
	ReadRoutines = Operation{Action: "routines", Scope: read}
	Apply        = Operation{Action: "apply", Scope: admin}
	Delete       = Operation{Action: "delete", Scope: admin}
	Pause        = Operation{Action: "pause", Scope: write}
	Resume       = Operation{Action: "resume", Scope: write}
	Revoke       = Operation{Action: "revoke", Scope: admin}
	SetOverrides = Operation{Action: "set", Scope: admin}
	Learn        = Operation{Action: "learn", Scope: read}
	Check        = Operation{Action: "check", Scope: read}
	Replay       = Operation{Action: "replay", Scope: read}
	Explain      = Operation{Action: "explain", Scope: read}
)

// The operations on jobs.
var (
	Trigger      = Operation{Action: "trigger", Scope: write}
	Submit       = Operation{Action: "run", Scope: admin}
	ReadJobs     = Operation{Action: "jobs", Scope: read}
	ShowJob      = Operation{Action: "show", Scope: read}
	ReadEvents   = Operation{Action: "logs", Scope: read}
	ReadArtifact = Operation{Action: "artifacts", Scope: read}
	Cancel       = Operation{Action: "cancel", Scope: write}
	Retry        = Operation{Action: "retry", Scope: write}
	Report       = Operation{Action: "report", Scope: read}
)

// The operations on asks and grants.
var (
	ReadApprovals = Operation{Action: "approvals", Scope: read}
	Approve       = Operation{Action: "approve", Scope: approve}
	Deny          = Operation{Action: "deny", Scope: approve}
	ReadGrants    = Operation{Action: "grants", Scope: admin}
	RemoveGrant   = Operation{Action: "grants remove", Scope: admin}
)

// The operations on the installation as a whole.
var (
	ReadWorkers  = Operation{Action: "workers", Scope: read}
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
