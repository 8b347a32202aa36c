package config

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/internal/document"
	"github.com/remit-run/remit/tools"
)

// anyText is a scalar as it was written, so that 1.10 and no stay text.
var anyText = form[string]{
	schema: typed("string", "number", "boolean", "null"),
	read: func(v value) string {
		if v.is(document.Scalar) && strings.Contains(v.Text, "\x00") {
			v.fail("the text holds a NUL character: remove it")
		}
		return v.Text
	},
}

// text is a scalar that is not blank, without the space around it.
var text = form[string]{
	schema: typed("string", "number", "boolean"),
	read: then(anyText, func(v value, s string) string {
		s = strings.TrimSpace(s)
		if s == "" {
			v.fail("it has no value: give one, or remove it")
		}
		return s
	}).read,
}

// parsed returns a form for text that a function understands.
func parsed[T any](parse func(v value, s string) (T, error)) form[T] {
	return then(text, func(v value, s string) T {
		result, err := parse(v, s)
		if err != nil {
			v.fail("%v", err)
		}
		return result
	})
}

var boolean = form[bool]{schema: typed("boolean"), read: parsed(func(_ value, s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither true nor false", s)
}).read}

func integer(least, most int) form[int] {
	f := parsed(func(_ value, s string) (int, error) {
		n, err := strconv.Atoi(strings.ReplaceAll(s, "_", ""))
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%.40q is not a whole number from %d to %d", s, least, most)
		}
		return n, nil
	})
	f.schema = func([]tools.Info) *jsonschema.Schema {
		return &jsonschema.Schema{Type: "integer", Minimum: new(float64(least)), Maximum: new(float64(most))}
	}
	return f
}

const unbounded = math.MaxInt32

// oneOf reads one of some words, in any letter case.
func oneOf[T ~string](choices ...T) form[T] {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	return then(text, func(v value, s string) T {
		if !slices.Contains(words, strings.ToLower(s)) {
			v.unknown("value", s, words)
		}
		return T(strings.ToLower(s))
	}).described(func(s *jsonschema.Schema, _ []tools.Info) {
		for _, word := range words {
			s.Enum = append(s.Enum, word)
		}
	})
}

// A naming is the rule for one kind of name.
type naming struct {
	pattern *regexp.Regexp
	advice  string
}

var (
	variableNames = naming{regexp.MustCompile(`^[A-Za-z_]\w*$`), "use ASCII letters, digits and _, and no digit first"}
	inputNames    = naming{regexp.MustCompile(`^\w[\w-]*$`), "use ASCII letters, digits, _ and -, " +
		"because it becomes part of a variable's name"}
	idNames     = naming{regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_-]*$`), "use letters, digits, _ and -"}
	labelNames  = naming{regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.-]*$`), "use letters, digits, _, - and ."}
	headerNames = naming{regexp.MustCompile(`^[\w-]+$`), "use ASCII letters, digits and -"}
	modelNames  = naming{regexp.MustCompile(`^[\w-]+/\S+$`), "write anthropic/NAME, openai/NAME or compatible/NAME"}
)

// maxWord is checked apart from the patterns, where a counted repeat would slow every start of the program.
const maxWord = 200

func (n naming) check(v value, name string) {
	if len(name) > maxWord {
		v.fail("%.80q is too long for a name: use at most %d bytes", name, maxWord)
	} else if !n.pattern.MatchString(name) {
		v.fail("%.80q is not a valid name: %s", name, n.advice)
	}
}

func (n naming) form() form[string] {
	return then(text, func(v value, name string) string {
		n.check(v, name)
		return name
	})
}
