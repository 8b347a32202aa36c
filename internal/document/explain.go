package document

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

var (
	keyOfLine   = regexp.MustCompile(`^[\s-]*([\w.-]+):\s`)
	gluedKey    = regexp.MustCompile(`^[\s-]*([\w.-]+:|-)\x{a0}`)
	unspacedKey = regexp.MustCompile(`^[\s-]*[a-z_]+:([^\s/]|/[^/])`)
	// traps are the usual reasons why a line is not the YAML that it was meant to be.
	traps = []struct {
		line  *regexp.Regexp
		cause string
	}{
		{regexp.MustCompile(`^ *\t`), whyTabs},
		{regexp.MustCompile(`^[\s\x{a0}]*\x{a0}`), "this line is indented with no-break spaces: use plain spaces"},
		{regexp.MustCompile("^```"), "this line is a Markdown fence: remove it, and the one at the end"},
		{
			regexp.MustCompile(`(:\s+|-\s+|[\[,]\s*)\*([^\w]|$)`),
			`to YAML, a value that starts with * is an alias: put it in quotes, as in "*/5 * * * *"`,
		},
		{regexp.MustCompile("(:\\s+|-\\s+|[\\[,]\\s*)[@`%]"), "YAML lets no value start with @, ` or %: " +
			"put it in quotes, as in \"@daily\""},
		{regexp.MustCompile(`[:-]\s+&\w*[^\x00-\x7f]`), "the name of an anchor takes only ASCII letters and digits"},
		{regexp.MustCompile(`:\s+(&\W|[>|][^-+\d\s]|[>|]\s+[^\s#])`), "to YAML, a value that starts with &, " +
			"> or | is not text: put it in quotes"},
		{regexp.MustCompile(`[{,]\s*[\w.-]+:[\[{]`), whyUnspaced},
		{regexp.MustCompile(`[\[,]\s*-[,\]]`), `within [ ], a lone - needs quotes: write "-"`},
		{regexp.MustCompile(`[\[{][^"']*\$\{\{`), "within { } or [ ], a value that holds ${{ }} needs quotes"},
		{
			regexp.MustCompile(`^[\s-]*[\w-]+:\s+[^\s"'\[{].*:(\s|$)`),
			`a value that holds ": " needs quotes, or a block that starts with |`,
		},
		{regexp.MustCompile(`^[\s-]*[\w-]+:\s+(\[.*\]|\{.*\}|".*"|'.*')\s*[^\s#,\]}]`), "a value that only " +
			"starts with a bracket or a quote needs quotes around all of it, or a block that starts with |"},
	}
)

const (
	whyTabs      = "this line is indented with a tab, which YAML forbids: use spaces"
	whyUnspaced  = "a key needs a space after its colon"
	whyTag       = "a value that starts with ! is a tag; put it in quotes"
	whyAlias     = "no anchor &%s is complete before the alias *%[1]s; if it is text, put it in quotes"
	whyBackslash = `within double quotes a backslash starts an escape, and this one is not valid: ` +
		`put the text in single quotes, as in 'C:\Users\me', or double each backslash`
)

// syntaxError restates an error of the parser.
func (r *yamlReader) syntaxError(err error) *Error {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return r.explain(1, err.Error())
	}
	line, complaint := failure.Mark.Line, failure.Message
	switch {
	case strings.Contains(complaint, "max depth"):
		return tooDeep(line)
	case strings.Contains(complaint, "escape") || strings.Contains(complaint, "hexadecimal"):
		return r.fault(line, whyBackslash)
	case strings.HasPrefix(complaint, "unknown anchor '"):
		complaint = fmt.Sprintf(whyAlias, strings.Split(complaint, "'")[1])
	case strings.Contains(complaint, "expected ':'"), strings.Contains(complaint, "expected ','"),
		strings.Contains(complaint, "end of stream"):
		line = cmp.Or(failure.ContextMark.Line, line) // what was left open is at fault, not where that came to light
	}
	return r.explain(line, complaint)
}

func (r *yamlReader) line(number int) string {
	if number < 1 || number > len(r.lines) {
		return ""
	}
	return r.lines[number-1]
}

// explain turns the parser's complaint about a line into its likely cause.
func (r *yamlReader) explain(line int, complaint string) *Error {
	line = max(1, min(line, len(r.lines)))
	for i, text := range r.lines[:line] { // the parser notices this one only some lines on
		if gluedKey.MatchString(text) {
			return errorAt(i+1, "this line has a no-break space where YAML needs a plain one")
		}
	}
	for _, trap := range traps {
		if trap.line.MatchString(r.line(line)) {
			return r.fault(line, trap.cause)
		}
	}
	if fault := r.shallowBlock(line); fault != nil {
		return fault
	}
	for _, at := range []int{line, line - 1} { // such a line is text, which runs on into the next
		if unspacedKey.MatchString(r.line(at)) {
			return errorAt(at, whyUnspaced)
		}
	}
	return r.fault(line, fmt.Sprintf("this is not valid YAML: %.200s", complaint))
}

// fault returns an error about a line, with the key that the line starts with.
func (r *yamlReader) fault(line int, message string) *Error {
	failure := &Error{Line: line, Message: message}
	if key := keyOfLine.FindStringSubmatch(r.line(line)); key != nil {
		failure.Key = key[1]
	}
	return failure
}

var (
	// blockHeader finds a key whose value is a block of text, and what stands before the key.
	blockHeader = regexp.MustCompile(`^([ -]*)[\w.-]+:\s+[|>][-+\d]*\s*(#.*)?$`)
	// entryStart finds a line that begins a key or an item of a list.
	entryStart = regexp.MustCompile(`^ *(-|[\w.$-]+:)(\s|$)`)
)

// shallowBlock returns an error if the last block of text before a line has lost a line by too little indentation.
func (r *yamlReader) shallowBlock(line int) *Error {
	for header := line - 1; header > 0; header-- {
		match := blockHeader.FindStringSubmatch(r.line(header))
		if match == nil {
			continue
		}
		least, started := len(match[1])+1, false
		for at := header + 1; at <= line; at++ {
			text := r.line(at)
			rest := strings.TrimLeft(text, " ")
			switch indent := len(text) - len(rest); {
			case rest == "" || indent < least && rest[0] == '#':
			case indent >= least && !started:
				least, started = indent, true
			case indent >= least:
			case indent <= len(match[1]) && entryStart.MatchString(text):
				return nil
			default:
				return errorAt(at,
					"this line is not indented enough for the block of text that starts on line %d: "+
						"indent every line of it deeper than its key, and no less than its first line", header)
			}
		}
		return nil
	}
	return nil
}
