package worker

import (
	"context"
	"fmt"
	"strings"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// An ended step is what later steps can know of one.
type ended struct {
	state  jobctx.State
	output string
}

// runSteps goes through a plan from its first step. Those that have ended come back from the journal.
func runSteps(ctx context.Context, session execution.Session, plan *jobctx.Plan) error {
	if err := session.Check(); err != nil {
		return err
	}
	steps := map[string]ended{}
	values := func(ref template.Ref) (template.Value, error) {
		if step, ok := steps[ref.Name]; ok && ref.Kind == template.StepRef {
			return strings.TrimRight(step.output, "\r\n"), nil // as $(…) does
		}
		if value, ok := plan.Inputs[ref.Name]; ok && ref.Kind == template.InputRef {
			return value, nil
		}
		return "", fmt.Errorf("%s has no value in this job", ref)
	}
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if when := step.If; when.Step != "" && steps[when.Step].state != when.State {
			session.Skip(i, fmt.Sprintf("%s.%s does not hold", when.Step, when.State))
			steps[step.ID] = ended{state: jobctx.Skipped}
			continue
		}
		result, err := session.Step(ctx, i, values)
		switch {
		case err != nil:
			return err
		case result.Reason == "":
			steps[step.ID] = ended{jobctx.Succeeded, result.Output}
		case step.MayFail && !result.Final:
			steps[step.ID] = ended{jobctx.Failed, result.Output}
		default:
			name := strings.TrimSuffix(fmt.Sprintf("step %d (%s)", i+1, step.ID), " ()")
			return execution.Fail(result.Reason, name+": "+result.Error)
		}
	}
	return nil
}
