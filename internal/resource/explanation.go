package resource

import "github.com/remit-run/remit/jobctx"

// An Explanation is the decision on a call that does not run.
type Explanation struct {
	jobctx.Verdict
	Tool jobctx.ToolName `json:"tool"`
	// Summary is the call's main parameter.
	Summary string `json:"summary,omitzero"`
	// Workspace is the real path of the job's.
	Workspace string `json:"workspace"`
	// Scopes are what the call may touch, if it touches anything.
	Scopes jobctx.Scopes `json:"scopes,omitzero"`
	// Tools are those of which some call could be allowed in its place.
	Tools []jobctx.ToolName `json:"tools"`
	// Problem says what would keep the call from working, such as a missing key.
	Problem string `json:"problem,omitzero"`
}

// A Finding is the outcome of one trial of what this machine can enforce.
type Finding struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitzero"`
}
