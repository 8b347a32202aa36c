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
