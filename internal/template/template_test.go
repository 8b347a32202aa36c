package template_test

import (
	"testing"

	"github.com/remit-run/remit/internal/template"
)

func TestExpand(t *testing.T) {
	value := func(ref template.Ref) (string, error) { return "<" + ref.String() + ">", nil }
	got, err := template.Expand("a ${{inputs.x}} ${{ steps.s.output }} }}", value)
	if want := "a <${{ inputs.x }}> <${{ steps.s.output }}> }}"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	for _, bad := range []string{"${{ inputs.x", "${{ env.X }}", "${{ steps.s }}", "${{ inputs. }}", "${{ inputs.a.b }}"} {
		if _, err := template.Expand(bad, value); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}
