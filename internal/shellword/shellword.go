// Package shellword writes text as one word of a shell command.
package shellword

import (
	"regexp"
	"strings"
)

var plain = regexp.MustCompile(`^[\w./-]+$`)

// Plain reports whether text is a word as it stands.
func Plain(text string) bool { return plain.MatchString(text) }

// Quote returns a word that a shell reads as exactly the text.
func Quote(text string) string {
	if Plain(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Path is Quote for a file's name, which a program must not take for an option.
func Path(name string) string {
	if strings.HasPrefix(name, "-") || strings.HasPrefix(name, "+") {
		name = "./" + name
	}
	return Quote(name)
}
