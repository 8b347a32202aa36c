package jobctx

import (
	"strings"
	"unicode"
)

// Marks in a Subject's text for what is known only at run time. Neither is valid
// UTF-8, so no pattern can spell one.
const (
	// AnyText stands for any text within a word.
	AnyText = "\xff"
	// AnyWords stands for any number of words, each with the space before it.
	// It follows the previous word directly: "rm" + AnyWords.
	AnyWords = "\xfe"
)

// LiteralStar stands in a pattern for a "*" that matches only itself. No command, path or URL holds this character.
// A file writes it as \* in a rule of the form tool\(pattern).
const LiteralStar = "\x00"

// literally returns the pattern that matches only a text.
func literally(text string) string { return strings.ReplaceAll(text, "*", LiteralStar) }

// unescaped returns the text that a piece of a pattern without wildcards matches.
func unescaped(part string) string { return strings.ReplaceAll(part, LiteralStar, "*") }

// glob reports whether text matches pattern, in which "*" matches any text.
func glob(pattern, text string) bool {
	head, pattern, starred := strings.Cut(pattern, "*")
	if head = unescaped(head); !starred {
		return head == text
	}
	text, ok := strings.CutPrefix(text, head)
	for ok {
		var part string
		part, pattern, starred = strings.Cut(pattern, "*")
		if part = unescaped(part); !starred {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
	}
	return false
}

// covers reports whether pattern matches text whatever its unknown parts turn out to be.
func covers(pattern, text string) bool {
	if differAtStart(pattern, text) {
		return false
	}
	text = strings.ReplaceAll(text, AnyWords, " "+AnyText)
	if glob(pattern, text) {
		return true
	}
	bare, optional := strings.CutSuffix(pattern, " *")
	return optional && glob(bare, text)
}

// couldMatch reports whether some value of text's unknown parts matches pattern.
func couldMatch(pattern, text string) bool {
	if differAtStart(pattern, text) || !hasUnknown(text) {
		return covers(pattern, text)
	}
	if intersects(pattern, text) {
		return true
	}
	bare, optional := strings.CutSuffix(pattern, " *")
	return optional && intersects(bare, text)
}

// differAtStart is the quick way out that most rules take for most commands.
func differAtStart(pattern, text string) bool {
	return pattern != "" && text != "" && pattern[0] != text[0] &&
		pattern[0] != '*' && pattern[0] != LiteralStar[0] && pattern[0] != ' ' && text[0] < AnyWords[0]
}

// oddlySpaced reports whether a pattern has any space but single plain ones. A slip
// of that kind cannot be seen, and must not switch a deny off.
func oddlySpaced(pattern string) bool {
	previous := 'x'
	for _, c := range pattern {
		if c == ' ' && previous == ' ' || (c < ' ' || c > '~') && unicode.IsSpace(c) { // most characters need no lookup
			return true
		}
		previous = c
	}
	return false
}

func hasUnknown(text string) bool {
	return strings.Contains(text, AnyText) || strings.Contains(text, AnyWords)
}

// intersects walks text and keeps the set of positions in pattern that some
// value of the text so far could have reached.
func intersects(pattern, text string) bool {
	at, next := make([]bool, len(pattern)+1), make([]bool, len(pattern)+1)
	at[0] = true
	skipStars(pattern, at)
	for i := range len(text) {
		clear(next)
		alive := true
		switch text[i] {
		case AnyText[0]:
			copy(next, at)
			spread(next)
		case AnyWords[0]:
			step(pattern, at, next, ' ')
			spread(next)
			for p := range at {
				next[p] = next[p] || at[p]
			}
		default:
			alive = step(pattern, at, next, text[i])
		}
		if !alive {
			return false
		}
		at, next = next, at
	}
	return at[len(pattern)]
}

func step(pattern string, at, next []bool, c byte) (alive bool) {
	for p := range len(pattern) {
		switch {
		case !at[p]:
		case pattern[p] == '*':
			next[p], alive = true, true
		case pattern[p] == c, pattern[p] == LiteralStar[0] && c == '*':
			next[p+1], alive = true, true
		}
	}
	skipStars(pattern, next)
	return alive
}

func skipStars(pattern string, at []bool) {
	for p := range len(pattern) {
		if at[p] && pattern[p] == '*' {
			at[p+1] = true
		}
	}
}

func spread(at []bool) {
	for p := 1; p < len(at); p++ {
		at[p] = at[p] || at[p-1]
	}
}
