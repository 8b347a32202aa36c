package document

import "strings"

// The lexer drops a tab within a plain scalar, and loses its place after one
// within double quotes. So such tabs pass through it as this noncharacter.
const hiddenTab = '\ufdd0'

func (r *yamlReader) hideTabs(text string) string {
	if !strings.Contains(text, "\t") || strings.ContainsRune(text, hiddenTab) {
		return text
	}
	r.hidTabs = true
	lines := make([]string, len(r.lines))
	for i, line := range r.lines {
		lines[i] = hideTabsInLine(line)
	}
	return strings.Join(lines, "\n")
}

// hideTabsInLine leaves the tabs that indent, trail or stand between tokens.
func hideTabsInLine(line string) string {
	var out strings.Builder
	quoted, flow, started := false, false, false
	for i := 0; i < len(line); {
		rest := strings.TrimLeft(line[i:], " \t")
		gap := line[i : len(line)-len(rest)]
		if gap == "" {
			char := line[i]
			quoted = quoted != (char == '"' && (i == 0 || line[i-1] != '\\'))
			flow = flow || (char == '[' || char == '{') && (!started || strings.HasSuffix(strings.TrimRight(line[:i], " \t"), ":"))
			started = started || char != '-'
			out.WriteByte(char)
			i++
			continue
		}
		separates := !started || rest == "" || !quoted && (line[i-1] == ':' || rest[0] == '#' ||
			flow && (strings.ContainsAny(line[i-1:i], ",[{") || strings.ContainsAny(rest[:1], ",]}")))
		if i += len(gap); !separates {
			gap = strings.ReplaceAll(gap, "\t", string(hiddenTab))
		}
		out.WriteString(gap)
	}
	return out.String()
}

func (r *yamlReader) restoreTabs(text string) string {
	if !r.hidTabs {
		return text
	}
	return strings.ReplaceAll(text, string(hiddenTab), "\t")
}
