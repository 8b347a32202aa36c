// Package template reads the ${{ … }} references in a routine's text.
package template

import (
	"fmt"
	"strings"
)

// A RefKind says where a template's value comes from.
type RefKind string

// The kinds of reference.
const (
	InputRef  RefKind = "inputs"
	OutputRef RefKind = "steps"
	SecretRef RefKind = "secrets"
)

// A Ref is one ${{ … }} in a routine's text: inputs.X, steps.ID.output or secrets.X.
type Ref struct {
	Kind RefKind
	Name string
}

// String returns the reference as a file writes it.
func (r Ref) String() string {
	if r.Kind == OutputRef {
		return "${{ steps." + r.Name + ".output }}"
	}
	return "${{ " + string(r.Kind) + "." + r.Name + " }}"
}

// Expand replaces each reference in text by its value. Values are not expanded in turn.
func Expand(text string, value func(Ref) (string, error)) (string, error) {
	if !strings.Contains(text, "${{") {
		return text, nil
	}
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "${{")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		inner, after, closed := strings.Cut(rest, "}}")
		if !closed {
			return "", fmt.Errorf("a ${{ is not closed: end it with }}")
		}
		ref, err := parseRef(strings.TrimSpace(inner))
		if err != nil {
			return "", err
		}
		filled, err := value(ref)
		if err != nil {
			return "", err
		}
		out.WriteString(filled)
		text = after
	}
}

func parseRef(text string) (Ref, error) {
	kind, name, _ := strings.Cut(text, ".")
	ref, ok := Ref{Kind: RefKind(kind), Name: name}, false
	switch ref.Kind {
	case InputRef, SecretRef:
		ok = true
	case OutputRef:
		ref.Name, ok = strings.CutSuffix(name, ".output")
	}
	if !ok || ref.Name == "" || strings.ContainsAny(ref.Name, ". \t\n") {
		return Ref{}, fmt.Errorf("${{ %s }} is not a reference: write inputs.NAME, steps.ID.output or secrets.NAME", text)
	}
	return ref, nil
}

// InputVariable returns the name under which shell steps see an input, such as INPUT_DRY_RUN for dry-run.
func InputVariable(name string) string {
	return "INPUT_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}
