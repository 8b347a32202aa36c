package config

import (
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/config/internal/document"
	"github.com/remit-run/remit/jobctx"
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
		if s = strings.TrimSpace(s); s == "" {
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
	f.schema = func([]ToolInfo) *jsonschema.Schema {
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
	}).described(func(s *jsonschema.Schema, _ []ToolInfo) {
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
	inputNames    = naming{regexp.MustCompile(`^\w[\w-]*$`), "use ASCII letters, digits, _ and -, because it becomes part of a variable's name"}
	idNames       = naming{regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_-]*$`), "use letters, digits, _ and -"}
	labelNames    = naming{regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.-]*$`), "use letters, digits, _, - and ."}
	headerNames   = naming{regexp.MustCompile(`^[\w-]+$`), "use ASCII letters, digits and -"}
	modelNames    = naming{regexp.MustCompile(`^[\w-]+/\S+$`), "write anthropic/NAME, openai/NAME or compatible/NAME"}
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

// orEverything lets "*" stand in place of what f reads.
func orEverything(f form[string]) form[string] {
	read := f.read
	f.read = func(v value) string {
		if v.Text == jobctx.Everything {
			return v.Text
		}
		return read(v)
	}
	return f
}

// pathForm reads a path with "~" expanded. If anchored, a relative one starts at the file's folder.
func pathForm(anchored bool) form[string] {
	f := parsed(func(v value, s string) (string, error) {
		if v.Null() && v.Text != "~" {
			return "", fmt.Errorf("to YAML %s means nothing: remove it, or write ./%[1]s for a path of that name", v.Text)
		}
		return v.loader.path(s, anchored)
	})
	f.homely = true
	return f
}

func (l *loader) path(path string, anchored bool) (string, error) {
	switch {
	case strings.Contains(path, "${{") || strings.HasPrefix(path, "$"):
		return "", fmt.Errorf("%.80q is not filled in: a path takes no template or variable, only ~ for the home folder", path)
	case strings.Contains(path, "*"):
		return "", fmt.Errorf("%.80q has a wildcard: name a file, or a folder, which covers all that is below it", path)
	case path == "~" || strings.HasPrefix(path, "~/"):
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("~ cannot be expanded (%w): write the whole path", err)
		}
		return filepath.Join(home, path[1:]), nil
	case strings.HasPrefix(path, "~"):
		return "", fmt.Errorf("%.80q names another user's home: write the whole path", path)
	case anchored && !filepath.IsAbs(path):
		return filepath.Join(l.dir, path), nil
	}
	return filepath.Clean(path), nil
}

var hostEntry = regexp.MustCompile(`^(\*|(?:\*\.)?[\pL\pN_][\pL\pM\pN_.-]*|\[[0-9a-f:.]+\])(?::([1-9]\d{0,4}))?$`)

var networkEntry = parsed(func(_ value, s string) (string, error) {
	s = strings.ToLower(s)
	if _, err := netip.ParseAddr(s); err == nil || s == jobctx.Packages {
		return s, nil
	}
	if match := hostEntry.FindStringSubmatch(s); match != nil && (len(match[2]) < 5 || match[2] <= "65535") {
		return s, nil
	}
	hint := ""
	if address, err := url.Parse(s); err == nil && address.Host != "" {
		hint = "; did you mean " + address.Host + "?"
	} else if strings.HasPrefix(s, "@") {
		hint = "; did you mean " + jobctx.Packages + "?"
	}
	return "", fmt.Errorf("%.80q is not host, *.domain, host:port or @packages%s", s, hint)
})

// The text is not quoted in the message, because an address may hold a password.
var webAddress = then(text, func(v value, s string) string {
	if address, err := url.Parse(s); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		v.fail("it is not an address that starts with http:// or https://")
	}
	return s
})
