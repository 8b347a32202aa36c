package api

import (
	"fmt"

	"github.com/danielgtaylor/huma/v2"

	"github.com/remit-run/remit/internal/plain"
)

const (
	maxErrors    = 20
	maxErrorText = 300
)

// boundErrors is a huma.Transformer that keeps a refusal short. Huma lists every fault, each
// with the value at fault, which for an unknown key is the whole object that holds it.
func boundErrors(_ huma.Context, _ string, body any) (any, error) {
	problem, ok := body.(*huma.ErrorModel)
	if !ok {
		return body, nil
	}
	problem.Detail = plain.Cut(problem.Detail, maxErrorText)
	if total := len(problem.Errors); total > maxErrors {
		problem.Errors = problem.Errors[:maxErrors]
		problem.Detail += fmt.Sprintf("; errors has %d of the %d faults", maxErrors, total)
	}
	for _, fault := range problem.Errors {
		if fault == nil {
			continue
		}
		fault.Message, fault.Location = plain.Cut(fault.Message, maxErrorText), plain.Cut(fault.Location, maxErrorText)
		switch value := fault.Value.(type) {
		case string:
			fault.Value = plain.Cut(value, maxErrorText)
		case bool, int, float64:
		default:
			fault.Value = nil
		}
	}
	return problem, nil
}
