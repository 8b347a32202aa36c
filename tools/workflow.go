package tools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/timespan"
	"github.com/remit-run/remit/jobctx"
)

const (
	// shortWait is one that is over before the job could be parked and claimed again.
	shortWait = 50 * time.Millisecond
	// maxMessage is about what chat services take.
	maxMessage = 4000
	// The bounds on what one routine remembers.
	maxKeys  = 100
	maxValue = 64 << 10
)

// traits set the tools that steer a job apart from those that act outside it.
type traits struct {
	// parks is set if the tool gives up the job's slot, and is entered again when the job resumes.
	parks bool
	// asks is set if a person is asked about every call.
	asks bool
	// stepOnly is set if no tool, and so no model, may call it.
	stepOnly bool
	// yields is set if a program's own tool of the same name takes its place.
	yields bool
	// limit, if set, narrows each call of the tool itself.
	limit *jobctx.Context
	// runs says which stored code the tool is. An ask shows it, and an answer holds for that code alone.
	runs []string
}

// Workflow returns the tools that steer a job: run_routine, wait, approve, notify and remember.
// Those of package builtin include them.
func Workflow() []Tool {
	return []Tool{
		steering(runRoutine, traits{parks: true}),
		steering(wait, traits{parks: true, stepOnly: true}),
		steering(approve, traits{asks: true, stepOnly: true}),
		steering(notify, traits{}),
		steering(remember, traits{}),
	}
}

func steering[P any](d Definition[P], with traits) Tool {
	t, err := New(d)
	if err != nil {
		panic(err) // the definitions are constants, and every test makes them
	}
	t.traits, t.yields = with, true
	return t
}

type waitParams struct {
	For string `json:"for" jsonschema:"How long, such as 90s or 1h30m."`
}

var wait = Definition[waitParams]{
	Name: jobctx.WaitTool, Main: "for", Requirement: jobctx.Never, Timeout: JobTimeout, Recovery: Resumes,
	Description: "Parks the job for a time, without a slot.",
	Run: func(_ context.Context, c *Call, p waitParams) (string, error) {
		length, err := timespan.Parse(p.For)
		if err != nil || length < 0 {
			return "", c.decision.placed(fmt.Errorf("%q is not a time to wait: write one such as 90s or 1h30m", p.For))
		}
		s := c.session
		left := s.history(c.pos).Began.Add(length).Sub(s.claim.Now())
		if left > shortWait {
			return "", s.halt(&execution.Suspend{Reason: jobctx.ReasonWait, Delay: left})
		}
		time.Sleep(left)
		return "", nil
	},
}

type textParams struct {
	Text string `json:"text" jsonschema:"What people are to read."`
}

var approve = Definition[textParams]{
	Name: jobctx.ApproveTool, Main: "text", Requirement: jobctx.Never, Recovery: Repeats,
	Description: "Waits until a person approves.",
	Run: func(_ context.Context, c *Call, _ textParams) (string, error) {
		return "approved by " + c.approver, nil
	},
}

var notify = Definition[textParams]{
	Name: jobctx.NotifyTool, Main: "text", Recovery: Repeats,
	Description: "Sends text to the people who follow this routine.",
	Run: func(_ context.Context, c *Call, p textParams) (string, error) {
		if strings.TrimSpace(p.Text) == "" {
			return "", errors.New("the text is empty; give the step an `if` for when there is nothing to say")
		}
		c.effect.Message = clipped(c.masker.Param(p.Text), maxMessage)
		return "", nil
	},
}

type rememberParams struct {
	Values jobctx.Vars `json:"values" jsonschema:"Texts by key. A key is letters, digits, - and _."`
}

var stateKey = regexp.MustCompile(`^\w[\w-]{0,63}$`)

var remember = Definition[rememberParams]{
	Name: jobctx.RememberTool, Recovery: Repeats,
	Description: "Keeps values for later jobs of this routine, which read them as state.KEY.",
	Prepare: func(_ Site, p rememberParams) (intent Intent, _ error) {
		for _, key := range slices.Sorted(maps.Keys(p.Values)) {
			if !stateKey.MatchString(key) {
				return intent, fmt.Errorf("%.80q cannot be a key: use up to 64 letters, digits, - and _", key)
			}
			intent.Subjects = append(intent.Subjects, jobctx.Subject{Text: key, Source: key})
		}
		return intent, nil
	},
	Run: func(ctx context.Context, c *Call, p rememberParams) (string, error) {
		if err := c.checkRemembered(ctx, p.Values); err != nil {
			return "", c.decision.placed(err)
		}
		c.effect.Remember = p.Values
		return "", nil
	},
}

func (c *Call) checkRemembered(ctx context.Context, values jobctx.Vars) error {
	for key, value := range values {
		switch {
		case len(value) > maxValue || strings.ContainsRune(value, 0):
			return fmt.Errorf("the value of %s is over 64 KiB or holds a NUL; remember a digest, or a file's name", key)
		case c.masker.Holds(value):
			return fmt.Errorf("the value of %s holds a secret, and state is stored unencrypted", key)
		}
	}
	stored, err := c.session.claim.Memory.Remembered(ctx, c.session.job.Routine)
	if err != nil {
		return c.session.cutOff(ctx, err)
	}
	keys := len(values)
	for _, r := range stored {
		if _, replaced := values[r.Key]; !replaced {
			keys++
		}
	}
	if keys > maxKeys {
		return fmt.Errorf("a routine remembers at most %d keys; drop some with `remit state %s --forget KEY`",
			maxKeys, c.session.job.Routine)
	}
	return nil
}
