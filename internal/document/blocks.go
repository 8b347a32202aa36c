package document

import (
	"fmt"
	"regexp"
	"strings"
)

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
				return &Error{Line: at, Message: fmt.Sprintf("this line is not indented enough for the block of text that starts on line %d: "+
					"indent every line of it deeper than its key, and no less than its first line", header)}
			}
		}
		return nil
	}
	return nil
}
