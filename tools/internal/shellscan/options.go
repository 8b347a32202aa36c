package shellscan

import (
	"slices"
	"strings"
)

// options lists the options of a command that the analysis understands, as getopt_long would read them.
type options struct {
	// flags and valued are the short options without and with a value.
	flags, valued string
	// long are the long options, separated by spaces. One that ends in "=" needs a value.
	long string
}

// parse returns the leading options and the words after them. It fails on an
// option that it does not know, or on a run-time word that could be one.
func (o options) parse(args []arg) (given map[string]arg, rest []arg, ok bool) {
	for len(args) > 0 && args[0].mayStart("-") && args[0].text != "-" {
		word := args[0]
		args = args[1:]
		if word.text == "--" {
			break
		}
		if given == nil {
			given = map[string]arg{}
		}
		pending, ok := o.read(word, given)
		if !ok || pending != "" && (len(args) == 0 || !args[0].single()) {
			return nil, nil, false
		}
		if pending != "" {
			given[pending], args = args[0], args[1:]
		}
	}
	return given, args, true
}

// read adds one word's options to given, and returns the option, if any, whose value is the next word.
func (o options) read(word arg, given map[string]arg) (pending string, ok bool) {
	if !word.single() || word.text[0] != '-' {
		return "", false
	}
	if long, isLong := strings.CutPrefix(word.text, "--"); isLong {
		name, value, attached := strings.Cut(long, "=")
		known := strings.Fields(o.long)
		given[name] = arg{text: value}
		if slices.Contains(known, name+"=") && !attached {
			return name, true
		}
		return "", slices.Contains(known, name) || slices.Contains(known, name+"=")
	}
	for i := 1; i < len(word.text); i++ {
		name, value := word.text[i:i+1], arg{text: word.text[i+1:]}
		switch {
		case strings.Contains(o.flags, name):
			given[name] = arg{}
		case !strings.Contains(o.valued, name):
			return "", false
		case value.text == "":
			return name, true
		default:
			given[name] = value
			return "", !value.mayBe("") // an empty value would take the next word instead
		}
	}
	return "", true
}

// anyGiven reports whether one of some options was given.
func anyGiven(given map[string]arg, names ...string) bool {
	for _, name := range names {
		if _, ok := given[name]; ok {
			return true
		}
	}
	return false
}
