package tools

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

const (
	// maxVariable is the most that the kernel passes in one environment variable, with room for its name.
	maxVariable = 120 << 10
	whyUnfit    = "is over 120 KiB or holds a NUL"
)

func fitsVariable(value string) bool {
	return len(value) <= maxVariable && !strings.ContainsRune(value, 0)
}

// checkFit returns an error for the first of some variables that a command cannot be given.
func checkFit(vars jobctx.Vars) error {
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if !fitsVariable(vars[name]) {
			return fmt.Errorf("env %s %s; pass it as stdin", name, whyUnfit)
		}
	}
	return nil
}

// unsetInputs names the inputs that do not fit in their variables, less those whose variable the step sets itself.
func (r *decision) unsetInputs(inputs jobctx.Vars) (names []string) {
	for name, value := range inputs {
		if fitsVariable(value) {
			continue
		}
		variable := template.InputVariable(name)
		if _, set := r.env[variable]; !set && !slices.Contains(r.secrets, variable) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// checkVariables returns an error if a command might run without a variable that it depends on.
// An input may be left unset only if the routine passes it on by a template, and nothing that the command
// can be seen to run names its variable.
func (a *authority) checkVariables(r *decision) error {
	if err := checkFit(r.env); err != nil {
		return err
	}
	for _, name := range r.unsetInputs(a.job.Plan.Inputs) {
		ref, variable := template.Ref{Kind: template.InputRef, Name: name}, template.InputVariable(name)
		risk := "the routine passes it in no other way"
		if refersTo(a.job.Plan.AllSteps(), ref) {
			risk = a.searchCommand(r, variable)
		}
		if risk != "" {
			return fmt.Errorf("$%s cannot be set, because the input %s %s, and %s; "+
				`read it from stdin with stdin: "%s", or give a step that does not need the variable env: {%s: ""}`,
				variable, name, whyUnfit, risk, ref, variable)
		}
	}
	return nil
}

// variableUse matches an input's variable, and a name that is put together from the inputs' prefix.
func variableUse(variable string) *regexp.Regexp {
	prefix := template.InputVariable("")
	return regexp.MustCompile(`\b(` + regexp.QuoteMeta(variable) + `|` + prefix + `)\b`)
}

func refersTo(steps []jobctx.Step, wanted template.Ref) bool {
	return slices.ContainsFunc(steps, func(step jobctx.Step) bool {
		return slices.Contains(template.RefsInJSON(step.With), wanted)
	})
}
