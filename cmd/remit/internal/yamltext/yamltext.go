// Package yamltext writes pieces of routine files, in the form that a person would.
package yamltext

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit-run/remit/jobctx"
)

var fileTools = []jobctx.ToolName{"read_file", "list_dir", "write_file", "apply_patch"}

// Approval writes an approval block that loads back as the same context. No context gives no text.
func Approval(c *jobctx.Context) string {
	if c == nil {
		return ""
	}
	var out strings.Builder
	put := func(key, value string) {
		if value != "" {
			out.WriteString("  " + key + ": " + value + "\n")
		}
	}
	put("autonomy", string(c.Autonomy))
	put("tools", formatList(c.Tools))
	if len(c.Rules) > 0 {
		out.WriteString("  rules:\n")
	} else if c.Rules != nil {
		put("rules", "[]")
	}
	for _, rule := range c.Rules {
		if first, _, _ := strings.Cut(rule.Pattern, "/"); first == "~" && slices.Contains(fileTools, rule.Tool) {
			rule.Pattern = "./" + rule.Pattern // it is a name in the workspace, and would load as the home folder
		}
		out.WriteString("    " + rule.Line() + "\n")
		put("    where", formatWhere(rule.Where))
		if rule.Reason != "" {
			put("    reason", Scalar(rule.Reason))
		}
	}
	put("read", formatList(c.Read))
	put("write", formatList(c.Write))
	put("network", formatList(c.Network))
	put("sockets", formatList(c.Sockets))
	put("resources", c.Resources.String())
	put("secrets", formatList(c.Secrets))
	put("exec", string(c.Exec))
	put("on_untrusted", string(c.OnUntrusted))
	if c.AskTimeout > 0 {
		put("ask_timeout", c.AskTimeout.String())
	}
	if !c.Expires.IsZero() {
		put("expires", c.Expires.UTC().Format(time.RFC3339Nano))
	}
	if a := c.Approvers; a != nil {
		out.WriteString("  approvers:\n")
		put("  names", formatList(a.Names))
		put("  count", strconv.Itoa(max(a.Count, 1)))
		if a.NotRequester {
			put("  not_requester", "true")
		}
	}
	if out.Len() == 0 {
		return "approval: {}\n"
	}
	return "approval:\n" + out.String()
}

func formatWhere(where jobctx.Where) string {
	if where == "" {
		return ""
	}
	patterns := where.Patterns()
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(patterns)) {
		pairs = append(pairs, strconv.Quote(name)+": "+strconv.Quote(patterns[name]))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

func formatList[T ~string](items []T) string {
	if items == nil {
		return ""
	}
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = Scalar(string(item))
		if words[i] == string(item) && strings.ContainsAny(words[i], ",[]{}?:") {
			words[i] = strconv.Quote(words[i])
		}
	}
	return "[" + strings.Join(words, ", ") + "]"
}

var (
	plainStart = regexp.MustCompile(`^(\pL|/|\./)`)
	notPlain   = regexp.MustCompile(`(?i): | #|[: ]$|<<|^(null|true|false|yes|no|on|off|y|n)$`)
)

// Scalar writes text as a YAML scalar on one line, with quotes only where some reader would need them.
func Scalar(text string) string {
	switch {
	case strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }):
		return strconv.Quote(text)
	case plainStart.MatchString(text) && !notPlain.MatchString(text):
		return text
	case strings.ContainsAny(text, `"\`):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return strconv.Quote(text)
}
