package service

import "github.com/remit-run/remit/internal/resource"

// An Operation is something that a caller can ask for.
type Operation struct {
	// Action is the name of the command that does it.
	Action string
	Scope  resource.Scope
}

const (
	read    = resource.ScopeRead
	write   = resource.ScopeWrite
	approve = resource.ScopeApprove
	admin   = resource.ScopeAdmin
)

// The operations on routines.
var (
	ReadRoutines = Operation{"routines", read}
	Apply        = Operation{"apply", admin}
	Delete       = Operation{"delete", admin}
	Pause        = Operation{"pause", write}
	Resume       = Operation{"resume", write}
	Revoke       = Operation{"revoke", admin}
	SetOverrides = Operation{"set", admin}
	Learn        = Operation{"learn", read}
	Check        = Operation{"check", read}
	Explain      = Operation{"explain", read}
)

// The operations on jobs.
var (
	Trigger      = Operation{"trigger", write}
	Submit       = Operation{"run", admin}
	ReadJobs     = Operation{"jobs", read}
	ShowJob      = Operation{"show", read}
	ReadEvents   = Operation{"logs", read}
	ReadArtifact = Operation{"artifacts", read}
	Cancel       = Operation{"cancel", write}
	Retry        = Operation{"retry", write}
	Report       = Operation{"report", read}
)

// The operations on asks and grants.
var (
	ReadApprovals = Operation{"approvals", read}
	Approve       = Operation{"approve", approve}
	Deny          = Operation{"deny", approve}
	ReadGrants    = Operation{"grants", admin}
	RemoveGrant   = Operation{"grants remove", admin}
)

// The operations on the installation as a whole.
var (
	ReadWorkers  = Operation{"workers", read}
	ReadMetrics  = Operation{"metrics", read}
	Diagnose     = Operation{"doctor", admin}
	ReadTokens   = Operation{"token list", admin}
	CreateToken  = Operation{"token create", admin}
	RevokeToken  = Operation{"token revoke", admin}
	Login        = Operation{"login", admin}
	SignOutAll   = Operation{"login --revoke-all", admin}
	ReadSecrets  = Operation{"secret list", admin}
	SetSecret    = Operation{"secret set", admin}
	DeleteSecret = Operation{"secret delete", admin}
)
