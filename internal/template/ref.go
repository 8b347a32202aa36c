package template

import (
	"cmp"
	"errors"
	"strings"
)

// A RefKind says where a value comes from.
type RefKind string

// The kinds of reference.
const (
	InputRef  RefKind = "inputs"
	StepRef   RefKind = "steps"
	SecretRef RefKind = "secrets"
	ItemRef   RefKind = "item"
	StateRef  RefKind = "state"
	JobRef    RefKind = "job"
)

// A Field is one of the things that can be known of an earlier step.
type Field string

// The fields of a step.
const (
	Output    Field = "output"
	Stdout    Field = "stdout"
	Stderr    Field = "stderr"
	ExitCode  Field = "exit_code"
	JSON      Field = "json"
	Succeeded Field = "succeeded"
	Failed    Field = "failed"
	Skipped   Field = "skipped"
)

// The names that may follow "job.". The last two have a value only in finally.
const (
	JobID          = "id"
	JobRoutine     = "routine"
	JobScheduledAt = "scheduled_at"
	JobState       = "state"
	JobReason      = "reason"
)

// A Ref is one value that an expression refers to, such as inputs.day or steps.list.json.
type Ref struct {
	Kind RefKind
	// Name is empty for the item.
	Name string
	// Field is set for a step.
	Field Field
}

// Path returns the reference as an expression writes it.
func (r Ref) Path() string {
	return strings.TrimRight(string(r.Kind)+"."+r.Name+"."+string(r.Field), ".")
}

// String returns the reference as a template of its own.
func (r Ref) String() string { return "${{ " + r.Path() + " }}" }

// standIn is shown where a value cannot be known before the job runs.
func (r Ref) standIn() string { return "{" + cmp.Or(r.Name, string(r.Kind)) + "}" }

// A Value is text, a bool, an int, a float64, nil, or a []any or map[string]any of those.
type Value = any

// Values gives what references stand for. A key of state that is not set is nil.
type Values func(Ref) (Value, error)

// ErrUnknown is what Values returns when it is asked before the job runs. Expand then puts in a stand-in.
var ErrUnknown = errors.New("it is not known until the job runs")

// A ValueError is the failure of an expression that is written correctly, on the values that it met.
type ValueError struct{ Err error }

func (e *ValueError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e *ValueError) Unwrap() error { return e.Err }

// InputVariable returns the name under which shell steps see an input, such as INPUT_DRY_RUN for dry-run.
func InputVariable(name string) string {
	return "INPUT_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}
