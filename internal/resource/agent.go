package resource

import "github.com/remit-run/remit/jobctx"

// ModelWork is what the models of one job did that a person should know of.
type ModelWork struct {
	Usage jobctx.Usage `json:"usage,omitzero"`
	// Denials name the first of the models' calls that a layer or a person denied, and Denied counts them all.
	Denials []string `json:"denials,omitzero"`
	Denied  int      `json:"denied,omitzero"`
	// Restored tells of protected files that were put back.
	Restored []string `json:"restored,omitzero"`
	// LastMessage is a model's own account, which nobody has checked.
	LastMessage string `json:"last_message,omitzero"`
}

// An AgentJob is a job in which a model worked.
type AgentJob struct {
	Job     jobctx.JobID `json:"job"`
	Routine string       `json:"routine"`
	State   jobctx.State `json:"state"`
	ModelWork
}
