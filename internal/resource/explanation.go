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

// A CheckRequest is a routine to check, with the inputs of a job that it might make.
type CheckRequest struct {
	Routine jobctx.Routine `json:"routine"`
	Inputs  jobctx.Vars    `json:"inputs,omitzero"`
	// Beside are routines that are to be stored with it. They stand in for the stored ones of their names.
	Beside []jobctx.Routine `json:"beside,omitzero"`
}

// A Check says what each step of a routine may touch, and which would ask or be denied.
type Check struct {
	Overrides jobctx.Overrides `json:"overrides,omitzero"`
	Steps     []CheckedStep    `json:"steps"`
	// Warnings name what the routine needs and the checking machine lacks.
	Warnings []string `json:"warnings,omitzero"`
	// Faults say what is wrong with its `run` and `after`: an unknown routine or input, a cycle, or too deep a tree.
	Faults []string `json:"faults,omitzero"`
}

// A CheckedStep is one step of a Check. The steps of a routine that it starts follow it.
type CheckedStep struct {
	Routine string `json:"routine"`
	Step    int    `json:"step"`
	ID      string `json:"id,omitzero"`
	// Finally is set for a step of finally, and ForEach for one that is made for each of some items.
	Finally bool `json:"finally,omitzero"`
	ForEach bool `json:"for_each,omitzero"`
	// Callers are the routines that lead to a step of another, its parent first. File is then that one's.
	Callers []jobctx.Caller `json:"callers,omitzero"`
	File    string          `json:"file,omitzero"`
	// Scratch is set if such a step works in a scratch folder.
	Scratch bool `json:"scratch,omitzero"`
	Explanation
	// Depends is set if the verdict may turn on a value that is known only at run time.
	Depends bool `json:"depends,omitzero"`
}

// An ExplainRequest is one call of a routine, to be decided and not run.
type ExplainRequest struct {
	Routine jobctx.Routine  `json:"routine"`
	Tool    jobctx.ToolName `json:"tool"`
	// Argument is a JSON object of parameters, or the tool's main parameter.
	Argument *string `json:"argument,omitzero"`
	// Parents decides the call as if these routines had led to the job, its parent first.
	Parents []jobctx.Routine `json:"parents,omitzero"`
}

// An ExplainedCall answers an ExplainRequest.
type ExplainedCall struct {
	Explanation
	Overrides jobctx.Overrides `json:"overrides,omitzero"`
}

// A ReplayRequest asks how recorded calls would be decided after a change. It needs a routine, a policy or both.
type ReplayRequest struct {
	// Routine takes the place of the one of its name. Without it, the calls of all routines keep their own contexts.
	Routine *jobctx.Routine `json:"routine,omitzero"`
	// Policy takes the place of the worker's context.
	Policy *jobctx.Context `json:"policy,omitzero"`
}

// A Replay answers a ReplayRequest.
type Replay struct {
	Jobs  int `json:"jobs"`
	Calls int `json:"calls"`
	// Undecided counts the calls that could not be decided again: their parameters were too large to be recorded,
	// or their tool is not at hand.
	Undecided int            `json:"undecided"`
	Changed   []ReplayedCall `json:"changed"`
}

// A ReplayedCall is a recorded call whose verdict would change.
type ReplayedCall struct {
	Routine string          `json:"routine"`
	Job     jobctx.JobID    `json:"job"`
	Call    jobctx.Position `json:"call"`
	Tool    jobctx.ToolName `json:"tool"`
	Summary string          `json:"summary,omitzero"`
	Was     jobctx.Action   `json:"was"`
	Now     jobctx.Action   `json:"now"`
	Ran     bool            `json:"ran"`
	// Verdict is the one that it would get now.
	Verdict jobctx.Verdict `json:"verdict"`
}
