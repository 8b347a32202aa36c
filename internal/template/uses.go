package template

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/remit-run/remit/jobctx"
)

// StepsUsedBy returns the ids of the steps that a step's condition, parameters and env refer to.
func StepsUsedBy(step jobctx.Step) (ids []string) {
	if step.If.Step != "" {
		ids = append(ids, step.If.Step)
	}
	texts := slices.Collect(maps.Values(step.Env))
	for tokens := json.NewDecoder(bytes.NewReader(step.With)); ; {
		token, err := tokens.Token()
		if err != nil {
			break
		}
		if text, ok := token.(string); ok {
			texts = append(texts, text)
		}
	}
	for _, text := range texts {
		_, _ = Expand(text, func(ref Ref) (string, error) { // a broken template fails its step
			if ref.Kind == OutputRef {
				ids = append(ids, ref.Name)
			}
			return "", nil
		})
	}
	return ids
}
