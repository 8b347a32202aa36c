// Package plain makes text safe to show: whatever could move a cursor, reorder
// letters or hide itself is written as a visible escape.
package plain

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text escapes control and invisible characters, but keeps line feeds and tabs.
func Text(text string) string { return escape(text, "\n\t") }

// Line escapes control and invisible characters, line feeds and tabs included.
func Line(text string) string { return escape(text, "") }

// blanks look like nothing, or like a space, although Unicode counts them as letters or marks.
var blanks = []*unicode.RangeTable{
	unicode.Other_Default_Ignorable_Code_Point, {R16: []unicode.Range16{{Lo: 0x2800, Hi: 0x2800, Stride: 1}}},
}

func escape(text, keep string) string {
	if !strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' }) { // most text is printable ASCII
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	for i, c := range text {
		switch {
		case c == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			fmt.Fprintf(&out, `\x%02x`, text[i])
		case strings.ContainsRune(keep, c) || unicode.IsPrint(c) && (c < utf8.RuneSelf || !unicode.In(c, blanks...)):
			out.WriteRune(c)
		case c == '\n':
			out.WriteString(`\n`)
		case c == '\r':
			out.WriteString(`\r`)
		case c == '\t':
			out.WriteString(`\t`)
		case c < utf8.RuneSelf:
			fmt.Fprintf(&out, `\x%02x`, c)
		default:
			fmt.Fprintf(&out, `\u{%04x}`, c)
		}
	}
	return out.String()
}

// Count writes a number with its noun, such as "1 job" or "2 jobs".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

var colours = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

// Uncoloured drops a terminal's colour codes from output, where their escaped form would only be noise.
func Uncoloured(output string) string { return colours.ReplaceAllString(output, "") }
