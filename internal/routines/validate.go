package routines

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// Validate refuses a routine that would not do what it seems to say. One that was
// read from a file always passes, but a program may make its own.
func Validate(r *jobctx.Routine) error {
	if r.Name == "" || len(r.Steps) == 0 {
		return refusal.Invalidf("a routine needs a name and at least one step")
	}
	faults := []error{r.Approval.Validate(), execution.Anchored(r.Approval)}
	if r.Workspace != "" && !filepath.IsAbs(r.Workspace) {
		faults = append(faults, fmt.Errorf("the workspace %q is relative, and a worker has no folder to start from: "+
			"give an absolute path", r.Workspace))
	}
	if r.Bash != "" && r.Bash != jobctx.StrictBash {
		faults = append(faults, fmt.Errorf("bash is %q: use strict, or leave it empty", r.Bash))
	}
	if strings.Contains(r.Lock, "/") {
		faults = append(faults, fmt.Errorf("the lock %q has a slash: use letters, digits, _, - and a dot", r.Lock))
	}
	if r.Webhook != nil && r.Webhook.When != "" {
		_, err := template.ConditionRefs(r.Webhook.When)
		faults = append(faults, err)
	}
	earlier := map[string]bool{}
	for i, step := range r.AllSteps() {
		if err := errors.Join(step.Limit.Validate(), placed(step, earlier)); err != nil {
			faults = append(faults, fmt.Errorf("step %d: %w", i+1, err))
		}
		earlier[step.ID] = step.ID != ""
	}
	if err := errors.Join(faults...); err != nil {
		return refusal.Invalidf("routine %q: %v", r.Name, err)
	}
	return nil
}

// placed checks what a step says of the steps before it.
func placed(step jobctx.Step, earlier map[string]bool) error {
	switch when := step.If; {
	case earlier[step.ID]:
		return fmt.Errorf("an earlier step has the id %q: give this one another", step.ID)
	case when == jobctx.Condition{}:
		return nil
	case when.Step == "" && when.Expression != "":
		_, err := template.ConditionRefs(when.Expression)
		return err
	case !earlier[when.Step]:
		return fmt.Errorf("its condition names %q, which is no earlier step's id", when.Step)
	case when.State != jobctx.Succeeded && when.State != jobctx.Failed && when.State != jobctx.Skipped:
		return fmt.Errorf("its condition has the state %q: use succeeded, failed or skipped", when.State)
	}
	return nil
}
