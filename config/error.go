package config

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hbollon/go-edlib"

	"github.com/remit-run/remit/internal/plain"
)

// An Error is one fault in a file. A file with several gives them joined by errors.Join, in the order of their lines.
type Error struct {
	File string
	// Line is zero if the file could not be read at all.
	Line int
	// Key is the path to the value, such as "steps[2].shell", counting from 1. It may be empty.
	Key     string
	Message string
}

// Error returns "file:line: key: message", on one line whatever the file and its name hold.
func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += ":" + strconv.Itoa(e.Line)
	}
	if strings.ContainsFunc(e.Key, unicode.IsControl) {
		place += fmt.Sprintf(": %.200q", e.Key)
	} else if e.Key != "" {
		place += fmt.Sprintf(": %.200s", e.Key)
	}
	return plain.Line(place + ": " + e.Message)
}

// synonyms are words that people bring from other tools.
var synonyms = map[string]string{
	"command": "shell", "cmd": "shell", "script": "shell", "bash": "shell", "cron": "schedule",
	"tz":   "timezone",
	"zone": "timezone", "environment": "env", "permissions": "approval", "continue-on-error": "may_fail",
	"params": "with",
	"args":   "with", "prompt": "agent", "cwd": "workspace", "workdir": "workspace", "name": "id", "retry": "retries",
	"when": "if", "success": "succeeded", "failure": "failed", "block": "deny",
}

// suggest ends a message about an unknown word with the known one that is nearest, or else with all of them.
func suggest(word string, known []string) string {
	word = strings.ToLower(word)
	length := utf8.RuneCountInString(word)
	best, least := "", max(2, length/3)+1
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		d := least
		switch {
		case synonyms[word] == candidate:
			d = 0
		case len(word) > 2 && strings.HasPrefix(lower, word):
			d = min(2, len(lower)-len(word))
		case len(word) < 64 && len(lower) < 64:
			d = edlib.OSADamerauLevenshteinDistance(word, lower) // a swap of neighbours counts as one slip
		}
		if d < least && d < length {
			best, least = candidate, d
		}
	}
	switch {
	case best != "":
		return "; did you mean " + best + "?"
	case len(known) == 0:
		return "; there are none here"
	case len(known) > 30:
		return ""
	}
	return "; the choices are " + strings.Join(known, ", ")
}
