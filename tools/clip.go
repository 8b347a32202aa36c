package tools

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A clip keeps the head and the tail of text within a size.
type clip struct {
	limit      int
	head, tail []byte
	total      int
}

func (c *clip) add(text string) {
	c.total += len(text)
	n := min(len(text), c.limit-len(c.head))
	c.head = append(c.head, text[:n]...)
	c.tail = append(c.tail, text[max(n, len(text)-c.limit):]...)
	if len(c.tail) > 2*c.limit {
		c.tail = append(c.tail[:0], c.tail[len(c.tail)-c.limit:]...)
	}
}

// String returns valid UTF-8, so that what a replay reads back is what was first used.
func (c *clip) String() string {
	if c.total <= c.limit {
		return strings.ToValidUTF8(string(c.head), "?")
	}
	half := (c.limit - cutRoom) / 2
	all := append(slices.Clip(c.head), c.tail...)
	head, tail := all[:half], all[len(all)-half:]
	for i := 0; i < utf8.UTFMax && !utf8.RuneStart(all[len(head)]); i++ {
		head = head[:len(head)-1]
	}
	for i := 0; i < utf8.UTFMax && !utf8.RuneStart(tail[0]); i++ {
		tail = tail[1:]
	}
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[… %d bytes cut …]\n%s", head, c.total-len(head)-len(tail), tail), "?")
}

func clipped(text string, limit int) string {
	if len(text) <= limit {
		return strings.ToValidUTF8(text, "?")
	}
	c := clip{limit: limit}
	c.add(text)
	return c.String()
}
