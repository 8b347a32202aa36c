package plain

import (
	"fmt"
	"strings"
)

// Cut keeps about limit bytes of a long text, and says how much it left out. It keeps
// both ends, because an error starts with its place and ends with its remedy.
func Cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head := strings.ToValidUTF8(text[:limit/2], "")
	tail := strings.ToValidUTF8(text[len(text)-limit/2:], "")
	return fmt.Sprintf("%s[… %d bytes cut …]%s", head, len(text)-len(head)-len(tail), tail)
}

// Head keeps up to limit bytes of a text, and puts a mark in the place of any more.
func Head(text string, limit int, mark string) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + mark
}

// First keeps the first items of a long list, and ends it with how many more there are.
func First(items []string, limit int) []string {
	if len(items) <= limit {
		return items
	}
	return append(items[:limit:limit], fmt.Sprintf("and %d more", len(items)-limit))
}
