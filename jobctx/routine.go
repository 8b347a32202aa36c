package jobctx

import (
	"encoding/json"
	"time"
)

// An Overlap says what a new job does while another of its routine is live.
// The zero value skips a scheduled slot and allows any other trigger.
type Overlap string

// The overlap policies.
const (
	OverlapSkip    Overlap = "skip"
	OverlapQueue   Overlap = "queue"
	OverlapReplace Overlap = "replace"
	OverlapAllow   Overlap = "allow"
)

// A Catchup says which slots run after an outage. The zero value is CatchupLast.
type Catchup string

// The catch-up policies.
const (
	CatchupLast Catchup = "last"
	CatchupNone Catchup = "none"
	CatchupAll  Catchup = "all"
)

// NoTimeout is the timeout of a job or step that may run for ever.
const NoTimeout Duration = -1

// Vars are named texts: a job's inputs, or a step's environment.
type Vars map[string]string

// A Routine describes jobs: when they start, what they do and what they may do.
// Its paths are absolute, except for those of a limit, which start at the workspace.
type Routine struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	// File is where the routine was read from, for messages.
	File string `json:"file,omitzero"`

	Schedule      string    `json:"schedule,omitzero"`
	At            time.Time `json:"at,omitzero"`
	Timezone      string    `json:"timezone,omitzero"` // empty means UTC
	Overlap       Overlap   `json:"overlap,omitzero"`
	Catchup       Catchup   `json:"catchup,omitzero"`
	CatchupWindow Duration  `json:"catchup_window,omitzero"` // zero means 24 hours
	Jitter        Duration  `json:"jitter,omitzero"`
	PauseAfter    int       `json:"pause_after,omitzero"` // failures in a row; zero means never
	Queue         string    `json:"queue,omitzero"`       // empty means "default"
	Node          string    `json:"node,omitzero"`        // the one worker that may run its jobs
	Notify        *Notify   `json:"notify,omitzero"`      // nil means the server's defaults
	Webhook       *Webhook  `json:"webhook,omitzero"`     // nil means that no webhook triggers it
	// After names the routine whose every success starts a job of this one.
	After string `json:"after,omitzero"`
	// AfterSource is the file and line of that key, for messages.
	AfterSource string       `json:"after_source,omitzero"`
	Expect      Expectations `json:"expect,omitzero"`
	// Bases are the files that File extends, the nearest first.
	Bases []string `json:"bases,omitzero"`

	Approval *Context `json:"approval,omitzero"`
	Work
}

// Work is the part of a routine that a worker needs.
type Work struct {
	Steps     []Step   `json:"steps"`
	Inputs    Vars     `json:"inputs,omitzero"`
	Workspace string   `json:"workspace,omitzero"` // empty means a scratch folder for each job
	Portable  bool     `json:"portable,omitzero"`  // the job may resume on any machine
	Timeout   Duration `json:"timeout,omitzero"`   // running time; zero means an hour
	Model     string   `json:"model,omitzero"`
	Budget    Budget   `json:"budget,omitzero"`
	// Finally runs once the steps have ended, however they did, for at most FinallyTimeout. Zero means 10 minutes.
	Finally        []Step   `json:"finally,omitzero"`
	FinallyTimeout Duration `json:"finally_timeout,omitzero"`
	// Lock keeps jobs that name the same one from running at once.
	Lock string   `json:"lock,omitzero"`
	Bash BashMode `json:"bash,omitzero"`
	// Reach is set if a token for some routines only stored this one. Its jobs may start only routines that match.
	Reach []string `json:"reach,omitzero"`
}

// A Budget caps a job's use of models. Zero fields mean 40 turns and 500,000 tokens.
type Budget struct {
	Turns  int `json:"turns,omitzero"`
	Tokens int `json:"tokens,omitzero"`
	// Cost is in dollars. Zero means no limit.
	Cost float64 `json:"cost,omitzero"`
}

// Usage counts a model's turns and tokens.
type Usage struct {
	Turns  int `json:"turns,omitzero"`
	Input  int `json:"input,omitzero"`
	Output int `json:"output,omitzero"`
	Cached int `json:"cached,omitzero"`
	// Resent is the part of Input that repeated the request before, at a server that reported no cached tokens.
	Resent int `json:"resent,omitzero"`
	// Cost is in dollars. It leaves out models that have no price.
	Cost float64 `json:"cost,omitzero"`
}

// Plus returns the sum of two usages.
func (u Usage) Plus(more Usage) Usage {
	u.Turns += more.Turns
	u.Input += more.Input
	u.Output += more.Output
	u.Cached += more.Cached
	u.Resent += more.Resent
	u.Cost += more.Cost
	return u
}

// A Step is one call that a routine makes.
type Step struct {
	ID   string    `json:"id,omitzero"`
	If   Condition `json:"if,omitzero"`
	Tool ToolName  `json:"tool"`
	// With is a JSON object of parameters, whose strings are templates.
	With    json.RawMessage `json:"with,omitempty"`
	Env     Vars            `json:"env,omitzero"`
	Secrets []string        `json:"secrets,omitzero"`
	Limit   *Context        `json:"limit,omitzero"`
	Timeout Duration        `json:"timeout,omitzero"` // zero means the tool's own
	Retries int             `json:"retries,omitzero"`
	Backoff Duration        `json:"backoff,omitzero"` // the first wait, which then doubles; zero means a second
	MayFail bool            `json:"may_fail,omitzero"`
	// StopGrace is how long the step's processes have to end, after SIGTERM or after bash has exited.
	// Nil means 10 seconds.
	StopGrace *Duration `json:"stop_grace,omitzero"`
	// ForEach makes the call once for each item, Parallel at a time; zero means one.
	// It is a JSON array, or a template that gives an array or lines.
	ForEach  json.RawMessage `json:"for_each,omitempty"`
	Parallel int             `json:"parallel,omitzero"`
	// Source is the file and line of a step that can turn out wrong only when it runs, for messages.
	Source string `json:"source,omitzero"`
}

// A Condition holds if an earlier step ended in a state: Succeeded, Failed or
// Skipped; or else if its expression is true. The zero value always holds.
type Condition struct {
	Step       string `json:"step"`
	State      State  `json:"state"`
	Expression string `json:"expression,omitzero"`
}

// String returns the condition as a file writes it.
func (c Condition) String() string {
	if c.Step == "" {
		return c.Expression
	}
	return c.Step + "." + string(c.State)
}

// A NoticeKind is something that people can be notified of.
type NoticeKind string

// The kinds of notice. All but NoticeSuccess are sent by default.
const (
	NoticeAsk      NoticeKind = "ask"
	NoticeFailure  NoticeKind = "failure"
	NoticeMissed   NoticeKind = "missed"
	NoticePaused   NoticeKind = "paused"
	NoticeRecovery NoticeKind = "recovery"
	NoticeSuccess  NoticeKind = "success"
)

// Notify picks among the server's targets and the kinds of notice. A nil list
// means the default, and an empty one means none.
type Notify struct {
	Targets []string     `json:"targets,omitzero"`
	Events  []NoticeKind `json:"events,omitzero"`
}

// A Webhook lets signed requests trigger a routine.
type Webhook struct {
	// Secret names the stored secret that requests are signed with.
	Secret string `json:"secret"`
	// When is an expression over a request's inputs. A request for which it is false starts no job.
	When string `json:"when,omitzero"`
}

// Overrides are settings stored beside a routine, never in its file. They apply
// to jobs created afterwards. The zero value changes nothing.
type Overrides struct {
	Autonomy Autonomy `json:"autonomy,omitzero"`
	Exec     Exec     `json:"exec,omitzero"`
	Node     string   `json:"node,omitzero"`
	Verbose  bool     `json:"verbose,omitzero"`
	// ElevatedUntil is when the shell stops running on the host with an ask for every call.
	ElevatedUntil time.Time `json:"elevated_until,omitzero"`
}
