package document

import (
	"regexp"
	"strings"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

const whyBackslash = `within double quotes a backslash starts an escape, and this one is not valid: ` +
	`put the text in single quotes, as in 'C:\Users\me', or double each backslash`

var escape = regexp.MustCompile(`\\(x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)

// badEscape returns the line of the first escape within double quotes that is not valid, or zero. Tokens are the text's.
//
// The lexer takes whatever follows \x, \u and \U for digits, so it would read "C:\Users\somebody" as other text.
// Where digits are lacking, it is run again with an escape in that place that it does refuse.
func badEscape(text string, tokens token.Tokens) (line int) {
	marked := escape.ReplaceAllStringFunc(text, func(found string) string {
		if found == `\x` || found == `\u` || found == `\U` {
			return `\q`
		}
		return found
	})
	if marked != text {
		tokens = lexer.Tokenize(marked)
	}
	for _, t := range tokens {
		if t.Type == token.InvalidType && strings.Contains(t.Error, "unknown escape") {
			return t.Position.Line
		}
	}
	return 0
}
