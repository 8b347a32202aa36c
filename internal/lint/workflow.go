package lint

import (
	"encoding/json"
	"fmt"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// workflowWarnings are about keys that have no effect, and state that nothing sets.
func workflowWarnings(r jobctx.Routine) (warnings []string) {
	if r.FinallyTimeout != 0 && len(r.Finally) == 0 {
		warnings = append(warnings, "finally_timeout: it has no effect without finally")
	}
	var read []string
	kept := map[string]bool{}
	for _, step := range r.AllSteps() {
		var with struct{ Values map[string]json.RawMessage }
		if step.Tool == "agent" {
			return warnings // its model may remember anything
		}
		if step.Tool == jobctx.RememberTool && json.Unmarshal(step.With, &with) == nil {
			for key := range with.Values {
				kept[key] = true
			}
		}
		for _, ref := range template.UsedBy(&step) {
			if ref.Kind == template.StateRef {
				read = append(read, ref.Name)
			}
		}
	}
	for _, key := range distinct.Sorted(read) {
		if !kept[key] {
			warnings = append(warnings, fmt.Sprintf("state.%s is read, but no step has remember: {%[1]s: …}", key))
		}
	}
	return warnings
}
