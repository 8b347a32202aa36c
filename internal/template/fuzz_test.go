package template_test

import (
	"slices"
	"testing"

	"github.com/remit-run/remit/internal/template"
)

// FuzzExpand holds what checking a file relies on: a template reads no value that Refs did not list,
// and one that Refs refuses does not run. Resuming a job relies on its giving the same text again.
func FuzzExpand(f *testing.F) {
	f.Add(`a ${{inputs.dry-run}} }} ${{ inputs["code"] + "}}" }}`)
	f.Add(`${{ map(keys(steps.db-list.json.o), upper(#)) }}`)
	f.Add(`${{ let x = item; x.id > 3 ? state.unset ?? "none" : job.scheduled_at }}`)
	f.Add(`${{ toJSON({a: db-list.failed, b: $env}) }}`)
	f.Fuzz(func(t *testing.T, text string) {
		listed, refused := template.Refs(text)
		got, err := template.Expand(text, func(ref template.Ref) (template.Value, error) {
			if !slices.ContainsFunc(listed, func(r template.Ref) bool { return r.Path() == ref.Path() }) {
				t.Errorf("it reads %s, which is not among %v", ref.Path(), listed)
			}
			return values(ref)
		})
		if refused != nil && err == nil {
			t.Errorf("it gives %q, although: %v", got, refused)
		}
		if again, errAgain := template.Expand(text, values); err == nil && errAgain == nil && again != got {
			t.Errorf("it gives %q, and then %q", got, again)
		}
	})
}
