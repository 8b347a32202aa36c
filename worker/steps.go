package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// A flow is one pass through a job's plan, from its first step. Steps that have ended come back from the journal.
type flow struct {
	session execution.Session
	job     *jobctx.Job
	needs   needs
	steps   map[string]*ended
	state   jobctx.Vars
	// ending is how the steps before finally ended. It is nil until then.
	ending *execution.Ending
}

// runSteps takes a job as far as it goes. It returns nil if that is success, and otherwise a Halt.
func runSteps(ctx context.Context, session execution.Session, job *jobctx.Job) (err error) {
	f := &flow{session: session, job: job, needs: needsOf(&job.Plan), steps: map[string]*ended{}}
	f.ending = session.StepsEnding()
	err = session.Check()
	if err == nil && len(f.needs.keys) > 0 {
		f.state, err = session.Recall(ctx, f.needs.keys)
	}
	if f.ending != nil {
		if err == nil {
			err = f.runFinally(ctx)
		}
		return afterFinally(f.ending, err)
	}
	for i := 0; err == nil && i < len(job.Plan.Steps); i++ {
		var failure *execution.Ending
		if failure, err = f.runStep(ctx, i); failure != nil {
			return failure
		}
	}
	return err
}

// runStep returns the failure that the step makes of its job, if any, or else a Halt that keeps it from ending.
func (f *flow) runStep(ctx context.Context, index int) (*execution.Ending, error) {
	step := f.job.Plan.StepAt(index)
	call := execution.StepCall{
		Index: index, Values: f.value, Env: f.variables(), Keep: f.needs.streams[index], Warning: f.cutWarning(step),
	}
	var outcome *execution.Outcome
	var err error
	if step.ForEach != nil {
		outcome, err = f.runItems(ctx, call)
	} else {
		outcome, err = f.runCall(ctx, call, step.If)
	}
	if err != nil {
		return nil, err
	}
	if step.ID != "" {
		f.steps[step.ID] = endedWith(outcome)
	}
	if outcome == nil || outcome.Reason == "" || step.MayFail && !outcome.Final {
		return nil, nil
	}
	name := strings.TrimSuffix(fmt.Sprintf("step %d (%s)", index+1, step.ID), " ()")
	return execution.Fail(outcome.Reason, name+": "+outcome.Error), nil
}

// runCall makes a call if a condition holds. The outcome is nil if it does not.
func (f *flow) runCall(
	ctx context.Context, call execution.StepCall, when jobctx.Condition,
) (*execution.Outcome, error) {
	if proceed, outcome := f.admit(call, when); !proceed {
		return outcome, nil
	}
	outcome, err := f.session.Step(ctx, call)
	return &outcome, err
}

// admit reports whether a call's condition holds. If not, it records that the call is skipped
// or, if the condition has no value, has failed.
func (f *flow) admit(call execution.StepCall, when jobctx.Condition) (proceed bool, failed *execution.Outcome) {
	holds, err := true, error(nil)
	if when.Step != "" {
		holds = f.steps[when.Step] != nil && f.steps[when.Step].state == when.State
	} else if when.Expression != "" {
		holds, err = template.Holds(when.Expression, call.Values)
	}
	if err != nil {
		return false, f.fail(call, fmt.Errorf("if: %w", err))
	}
	if !holds {
		f.session.Skip(call, when.String()+" does not hold")
	}
	return holds, nil
}

// fail records that a call could not be made.
func (f *flow) fail(call execution.StepCall, err error) *execution.Outcome {
	why := err.Error()
	if source := f.job.Plan.StepAt(call.Index).Source; source != "" {
		why = source + ": " + why
	}
	return new(f.session.Conclude(call, execution.Outcome{Reason: jobctx.ReasonToolError, Error: why}))
}

// runFinally runs every step of finally, and returns the first failure. What a person has not approved is the
// exception: after such an approve, only the steps whose `if` looks at it may run.
func (f *flow) runFinally(ctx context.Context) (first error) {
	plan := &f.job.Plan
	for i := range plan.Steps {
		f.steps[plan.Steps[i].ID] = endedIn(f.session.Past(i))
	}
	var refused []*jobctx.Step
	for i := range plan.Finally {
		step, index := &plan.Finally[i], len(plan.Steps)+i
		if slices.ContainsFunc(refused, func(approve *jobctx.Step) bool { return !testsStep(step.If, approve.ID) }) {
			f.session.Skip(execution.StepCall{Index: index}, "an approve step before it was not approved")
			f.steps[step.ID] = endedWith(nil)
			continue
		}
		failure, err := f.runStep(ctx, index)
		if err != nil {
			return err
		}
		if failure != nil && step.Tool == jobctx.ApproveTool {
			refused = append(refused, step)
		}
		if first == nil && failure != nil {
			first = failure
		}
	}
	return first
}

func testsStep(condition jobctx.Condition, id string) bool {
	return slices.ContainsFunc(template.UsedByCondition(condition), func(ref template.Ref) bool {
		return ref.Kind == template.StepRef && ref.Name == id
	})
}

// afterFinally returns what becomes of a job whose steps ended in one way, and its finally in another.
// A failure of finally fails a job that had succeeded, and is added to the detail of any other.
func afterFinally(steps *execution.Ending, finally error) error {
	failure, failed := errors.AsType[*execution.Ending](finally)
	switch {
	case finally != nil && (!failed || failure.State == jobctx.Cancelled):
		return finally
	case failed && steps.State == jobctx.Succeeded:
		return execution.Fail(failure.Reason, "in finally, "+failure.Error())
	case failed:
		detail := steps.Error() + "; then in finally, " + failure.Error()
		return &execution.Ending{State: steps.State, Reason: steps.Reason, Detail: detail}
	case steps.State == jobctx.Succeeded:
		return nil
	}
	return steps
}
