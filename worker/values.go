package worker

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// needs are what a plan's expressions want that a job does not have by itself.
type needs struct {
	// streams has the indexes of the steps whose stdout or stderr is used.
	streams map[int]bool
	// keys are those of state.
	keys []string
}

func needsOf(plan *jobctx.Plan) needs {
	n := needs{streams: map[int]bool{}}
	steps := plan.AllSteps()
	for i := range steps {
		for _, ref := range template.UsedBy(&steps[i]) {
			if ref.Kind == template.StateRef {
				n.keys = append(n.keys, ref.Name)
			}
			if ref.Field == template.Stdout || ref.Field == template.Stderr || ref.Field == template.JSON {
				n.streams[slices.IndexFunc(steps, func(s jobctx.Step) bool { return s.ID == ref.Name })] = true
			}
		}
	}
	// The parent gets those of the last step that runs.
	for i := len(plan.Steps) - 1; plan.KeepOutput && i >= 0; i-- {
		if n.streams[i] = true; plan.Steps[i].If == (jobctx.Condition{}) {
			break
		}
	}
	return n
}

// An ended step is what later steps can know of one.
type ended struct {
	execution.Outcome
	state jobctx.State
	// json parses its stdout once, for any number of items.
	json func() (template.Value, error)
}

// endedWith takes nil for a step that was skipped.
func endedWith(outcome *execution.Outcome) *ended {
	e := &ended{state: jobctx.Skipped, Outcome: execution.Outcome{ExitCode: execution.NoExitCode}}
	if outcome != nil {
		e.Outcome, e.state = *outcome, jobctx.Succeeded
	}
	if e.Reason != "" {
		e.state = jobctx.Failed
	}
	if e.Streams == nil {
		e.Streams = &execution.Streams{}
	}
	e.json = sync.OnceValues(e.parse)
	return e
}

// endedIn is for finally, to which a step that was never reached is skipped, and one that was cut short has failed.
func endedIn(status jobctx.CallStatus, outcome execution.Outcome) *ended {
	if status == jobctx.StatusPending || status == jobctx.StatusSkipped {
		return endedWith(nil)
	}
	e := endedWith(&outcome)
	if status != jobctx.StatusSucceeded {
		e.state = jobctx.Failed
	}
	return e
}

func (e *ended) parse() (template.Value, error) {
	stream := e.Streams.Stdout
	if e.Streams.List != nil {
		stream = *e.Streams.List
	}
	if stream.Unfit != "" {
		return nil, errors.New(stream.Unfit)
	}
	if e.state == jobctx.Skipped {
		return nil, errors.New("that step was skipped")
	}
	value, err := template.ParseJSON(stream.Text)
	if err != nil {
		return nil, fmt.Errorf("what that step wrote to stdout is not JSON: %w", err)
	}
	return value, nil
}

func (e *ended) field(name template.Field) (template.Value, error) {
	text := execution.Stream{Text: e.Output}
	switch name {
	case template.Succeeded, template.Failed, template.Skipped:
		return e.state == jobctx.State(name), nil
	case template.ExitCode:
		return e.ExitCode, nil
	case template.JSON:
		return e.json()
	case template.Stdout:
		text = e.Streams.Stdout
	case template.Stderr:
		text = e.Streams.Stderr
	case template.Output:
	}
	if text.Unfit != "" {
		return nil, errors.New(text.Unfit)
	}
	return strings.TrimRight(text.Text, "\r\n"), nil // as $(…) does
}

// value is the execution.Values of a call that is for no item.
func (f *flow) value(ref template.Ref) (template.Value, error) {
	var texts jobctx.Vars
	switch ref.Kind {
	case template.StepRef:
		if step := f.steps[ref.Name]; step != nil {
			value, err := step.field(ref.Field)
			if err != nil {
				err = &template.ValueError{Err: fmt.Errorf("%s cannot be used: %w", ref.Path(), err)}
			}
			return value, err
		}
	case template.StateRef:
		if _, set := f.state[ref.Name]; !set {
			return nil, nil
		}
		texts = f.state
	case template.InputRef:
		texts = f.job.Plan.Inputs
	case template.JobRef:
		texts = f.facts()
	case template.SecretRef, template.ItemRef:
	}
	if text, ok := texts[ref.Name]; ok {
		return text, nil
	}
	return nil, fmt.Errorf("%s has no value in this job", ref)
}

// facts are what "job." names.
func (f *flow) facts() jobctx.Vars {
	facts := jobctx.Vars{
		template.JobID: string(f.job.ID), template.JobRoutine: f.job.Routine,
		template.JobScheduledAt: f.job.Slot().UTC().Format(time.RFC3339),
	}
	if f.ending != nil {
		facts[template.JobState], facts[template.JobReason] = string(f.ending.State), string(f.ending.Reason)
	}
	return facts
}

// variables tell the commands of finally how the job's steps ended.
func (f *flow) variables() jobctx.Vars {
	if f.ending == nil {
		return nil
	}
	return jobctx.Vars{"REMIT_STATE": string(f.ending.State), "REMIT_REASON": string(f.ending.Reason)}
}

// cutWarning names the outputs that a step uses and gets only a part of.
func (f *flow) cutWarning(step *jobctx.Step) string {
	if len(f.steps) == 0 {
		return ""
	}
	return f.cutOutputs(template.UsedBy(step))
}

// cutOutputs says which of some references are to an output that was cut, or returns "".
func (f *flow) cutOutputs(refs []template.Ref) string {
	var cut []string
	for _, ref := range refs {
		if used := f.steps[ref.Name]; ref.Field == template.Output && used != nil && used.Cut {
			cut = append(cut, ref.Path())
		}
	}
	if cut == nil {
		return ""
	}
	return strings.Join(distinct.Sorted(cut), " and ") + " was cut to its first and last 25 KiB; .stdout is whole"
}
