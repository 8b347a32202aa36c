package mask

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/remit-run/remit/internal/distinct"
)

// A needle is text to find however it is escaped. No two URL or JSON encoders
// escape the same characters, so each character may come in any of its spellings.
type needle struct {
	text string
	// base64 is set if line breaks may fall anywhere in it.
	base64 bool
}

const spaces = " \t\r\n"

func (n needle) firstBytes() []byte { return distinct.Sorted([]byte{n.text[0], '%', '\\'}) }

// match returns how much of the start of text the needle matches, and whether more text could make it match.
func (n needle) match(text string) (length int, unfinished bool) {
	if len(text) > 1 && n.differsAtSecond(text[0], text[1]) {
		return 0, false
	}
	if strings.HasPrefix(text, n.text) {
		length = len(n.text)
	}
	unfinished = len(text) < len(n.text) && strings.HasPrefix(n.text, text)
	rest := text
	for want := n.text; want != ""; {
		if n.base64 && len(rest) < len(text) {
			rest = strings.TrimLeft(rest, "\r\n")
		}
		_, size := utf8.DecodeRuneInString(want)
		took, cut := spelling(want[:size], rest)
		if strings.Contains(spaces, want[:size]) { // a shell turns any run of them into one space
			size = len(want) - len(strings.TrimLeft(want, spaces))
			took, cut = whitespace(rest)
		}
		unfinished = unfinished || cut
		if took == 0 {
			return length, unfinished
		}
		want, rest = want[size:], rest[took:]
	}
	return max(length, len(text)-len(rest)), unfinished
}

// differsAtSecond is the quick way out that nearly all text takes, when its first byte could start a match.
func (n needle) differsAtSecond(first, second byte) bool {
	switch {
	case len(n.text) < 2 || n.text[0] == '%' || n.text[0] == '\\' || n.text[1] <= ' ':
		return false
	case first == '%':
		return strings.IndexByte("0123456789abcdefABCDEF", second) < 0
	case first == '\\':
		return strings.IndexByte(`uU"/'`, second) < 0
	}
	return second != n.text[1] && second != '%' && second != '\\' && second != '\r' && second != '\n'
}

// whitespace is like spelling, for a run of white space of any kind.
func whitespace(text string) (took int, cut bool) {
	if strings.HasPrefix(text, "+") { // as in a URL's query
		return 1, false
	}
	for {
		next := 0
		for i := range len(spaces) {
			n, short := spelling(spaces[i:i+1], text[took:])
			next, cut = max(next, n), cut || short
		}
		if next == 0 {
			return took, cut
		}
		took += next
	}
}

var shortEscapes = map[string]string{`"`: `\"`, `\`: `\\`, "/": `\/`, "'": `\'`, "\n": `\n`, "\r": `\r`, "\t": `\t`}

// spelling returns how many bytes at the start of text spell one character, and whether text ends
// inside a spelling of it.
func spelling(char, text string) (took int, cut bool) {
	if text == "" {
		return 0, true
	}
	var escapes []string
	switch text[0] {
	case '%':
		var escape []byte
		for i := range len(char) {
			escape = hex.AppendEncode(append(escape, '%'), []byte{char[i]})
		}
		escapes = []string{string(escape)}
	case '\\':
		escapes = []string{shortEscapes[char]}
		if len(text) < 2 || text[1] == 'u' {
			var escape []byte
			for _, unit := range utf16.Encode([]rune(char)) {
				escape = fmt.Appendf(escape, `\u%04x`, unit)
			}
			escapes = append(escapes, string(escape))
		}
	}
	for _, escape := range escapes {
		if n := min(len(escape), len(text)); n > 0 && strings.EqualFold(escape[:n], text[:n]) {
			if n == len(escape) {
				return n, false
			}
			cut = true
		}
	}
	if strings.HasPrefix(text, char) {
		return len(char), cut
	}
	return 0, cut || strings.HasPrefix(char, text)
}
