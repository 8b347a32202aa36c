// Package template evaluates the expressions in a routine: those between ${{ and }}, and conditions.
package template

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const opening, closing = "${{", "}}"

// A part is literal text, followed by an expression unless it ends the template.
type part struct {
	text       string
	expression *expression
}

// inside matches an expression up to its }}, which does not count within quotes or a map's own braces.
var inside = regexp.MustCompile(`^(?s:` + quoted + `|\{(?:` + quoted + `|[^{}])*\}|.)*?\}\}`)

func split(text string) (parts []part, err error) {
	for {
		before, rest, found := strings.Cut(text, opening)
		if !found {
			return append(parts, part{text: before}), nil
		}
		inner := inside.FindString(rest)
		if inner == "" {
			return nil, errors.New("a ${{ is not closed: end it with }}")
		}
		e, err := compile(strings.TrimSuffix(inner, closing))
		if err != nil {
			return nil, err
		}
		parts, text = append(parts, part{before, e}), rest[len(inner):]
	}
}

// Has reports whether text holds a template.
func Has(text string) bool { return strings.Contains(text, opening) }

// Refs checks the templates in a text, and returns what they refer to.
func Refs(text string) (refs []Ref, err error) {
	parts, err := split(text)
	for _, p := range parts {
		if p.expression != nil {
			refs = append(refs, p.expression.refs...)
		}
	}
	return refs, err
}

// Expand replaces each template in text by its value. Values are not expanded in turn.
func Expand(text string, values Values) (string, error) {
	if !Has(text) {
		return text, nil
	}
	parts, err := split(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for _, p := range parts {
		out.WriteString(p.text)
		if p.expression == nil {
			break
		}
		filled, err := p.expression.text(values)
		if errors.Is(err, ErrUnknown) {
			filled, err = p.expression.refs[0].standIn(), nil
		}
		if err != nil {
			return "", err
		}
		if out.Len()+len(filled) > maxText {
			return "", p.expression.failure(errTooLong)
		}
		out.WriteString(filled)
	}
	return out.String(), nil
}

// evaluate is Expand, except that a text which is one template and nothing else keeps its value's type.
func evaluate(text string, values Values) (Value, error) {
	parts, err := split(strings.TrimSpace(text))
	if err != nil {
		return nil, err
	}
	if len(parts) == 2 && parts[0].text == "" && parts[1].text == "" {
		return parts[0].expression.value(values)
	}
	return Expand(text, values)
}

// condition compiles an expression that is true or false. It may stand between ${{ and }}.
func condition(source string) (*expression, error) {
	source = strings.TrimSpace(source)
	if inner, wrapped := strings.CutPrefix(source, opening); wrapped && inside.FindString(inner) == inner {
		source = strings.TrimSuffix(inner, closing)
	}
	e, err := compile(source)
	if err == nil && !e.mayBeBool {
		return nil, fmt.Errorf("%s is neither true nor false: compare it with something, as in inputs.NAME == \"yes\"",
			e.source)
	}
	return e, err
}

// ConditionRefs checks a condition, and returns what it refers to.
func ConditionRefs(source string) ([]Ref, error) {
	e, err := condition(source)
	if err != nil {
		return nil, err
	}
	return e.refs, nil
}

// Holds evaluates a condition.
func Holds(source string, values Values) (bool, error) {
	e, err := condition(source)
	if err != nil {
		return false, err
	}
	value, err := e.value(values)
	holds, isBool := value.(bool)
	if err == nil && !isBool {
		err = e.failure(fmt.Errorf("it gives %s, not true or false: compare it with something", kindOf(value)))
	}
	return holds, err
}
