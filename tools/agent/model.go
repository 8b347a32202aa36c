// Package agent lets a model work through the gate. It has the agent tool, the
// loop that other tools can build on, and the Model interface. The vendors'
// clients are in its subpackages.
package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// A Model writes the next reply of a transcript. It keeps no state, and is safe for concurrent use.
type Model interface {
	// Reply makes one request. An error that is worth another try is a *Transient.
	Reply(context.Context, Transcript) (Reply, error)
}

// Models returns the worker's model of a name such as "anthropic/NAME", or says
// what the worker lacks. It makes no request.
type Models func(name string) (Model, error)

// Check reports what keeps a step from using the model that it names or, failing that, its routine's.
func (m Models) Check(work jobctx.Work, name string) error {
	name = cmp.Or(name, work.Model)
	if template.Has(name) {
		return nil // it is known only when the step runs
	}
	model, err := m.open(name)
	if err != nil {
		return err
	}
	return checkPriced(work.Budget, name, profileOf(name, model))
}

func (m Models) open(name string) (Model, error) {
	if name == "" {
		return nil, modelErrorf("no model is named: set `model: PROVIDER/NAME` on the routine or the step")
	}
	model, err := m(name)
	if err != nil {
		return nil, modelErrorf("%w", err)
	}
	return model, nil
}

// failf returns a failure of the step, for a reason.
func failf(reason jobctx.Reason, format string, args ...any) *tools.Failure {
	return &tools.Failure{Reason: reason, Err: fmt.Errorf(format, args...)}
}

func modelErrorf(format string, args ...any) error {
	return failf(jobctx.ReasonModelError, format, args...)
}

// An Endpoint says where a provider is. An empty URL means the vendor's own.
type Endpoint struct{ URL, Key string }

// A Transcript is all that a model is sent. Its System and Tools never change.
type Transcript struct {
	// ID is the same for each request of one conversation, for a provider's cache.
	ID     string     `json:"id"`
	System string     `json:"system"`
	Prompt string     `json:"prompt"`
	Tools  []Function `json:"tools"`
	// Turns only grows, until a summary in Prompt takes its place.
	Turns []Turn `json:"-"`
	// Room is how many tokens are left in the job's budget.
	Room int `json:"-"`
	// MaxOutput bounds a reply, thinking included. Zero leaves that to the provider, where it can be left.
	MaxOutput int `json:"max_output,omitzero"`
	// Effort is the reasoning effort. Empty means the model's default.
	Effort string `json:"effort,omitzero"`
	// Live, if set, is given a reply's text as it arrives.
	Live func(text string) `json:"-"`
}

// A Function is a tool as a model is offered it.
type Function struct {
	// Name is one that every provider accepts, and Tool is the gate's name for it.
	Name        string          `json:"name"`
	Tool        jobctx.ToolName `json:"tool"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// A Turn is a reply and what answered it: a result for each of its calls or, if it made none, a message.
type Turn struct {
	Reply   Reply
	Results []Result
	Message string
}

// A Result answers one call of a model's.
type Result struct {
	ID string
	// Text is never empty.
	Text   string
	Failed bool
}

// A Stop says why a reply ended early. The zero value means that it is whole.
type Stop string

// The ways to end early.
const (
	Truncated  Stop = "truncated"  // at the limit on output
	Declined   Stop = "declined"   // by the model or a content filter
	Overflowed Stop = "overflowed" // at the end of the context window
	Unfinished Stop = "unfinished" // with a pause, or with the promise of a call that is not there
)

// A Reply is one answer of a model's.
type Reply struct {
	Text  string `json:"text,omitzero"`
	Calls []Call `json:"calls,omitzero"`
	Stop  Stop   `json:"stop,omitzero"`
	// Native is the reply in the provider's own form, thinking included, as it is
	// to be sent back. It holds exactly the calls in Calls, and no broken JSON.
	Native []json.RawMessage `json:"native,omitzero"`
	// Usage counts tokens that were read from a cache in Cached alone.
	Usage jobctx.Usage `json:"-"`
	// CacheWrites is the part of the input that was written to a cache, at a higher price.
	CacheWrites int `json:"-"`
}

// A Call is a model's wish to run a tool.
type Call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Params is a JSON object. It is empty if the call is Broken: cut short, or not JSON.
	Params json.RawMessage `json:"params"`
	Broken bool            `json:"broken,omitzero"`
}

// ErrOverflow is wrapped by the error for a transcript that the model's context window cannot hold.
var ErrOverflow = errors.New("the conversation overflowed the context window")

// A Transient is a failed request that may work if it is made again.
type Transient struct {
	Err error
	// After is how long the provider asked to wait. Zero means that it did not say.
	After time.Duration
}

func (t *Transient) Error() string { return t.Err.Error() }

// Unwrap returns the cause.
func (t *Transient) Unwrap() error { return t.Err }
