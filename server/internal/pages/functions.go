package pages

import (
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/describe"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
)

// functions are what templates may call. None returns markup.
func (s *Site) functions() template.FuncMap {
	now := s.service.Now
	return template.FuncMap{
		"at":        func(path string) string { return s.public.Path + path },
		"routineAt": func(name string) string { return s.public.Path + routinePath(name) },
		"when":      describe.When,
		"stamp":     func(t time.Time) string { return t.Format(time.RFC3339) },
		"relative":  func(t time.Time) string { return relative(t.Sub(now())) },
		"span":      span,
		"took":      s.took,
		"params":    describe.Params,
		"inForce":   func(o jobctx.Overrides) string { return routines.InForce(o, now()).String() },
		"short":     func(id jobctx.JobID) jobctx.JobID { return id[max(0, len(id)-6):] },
		"join":      func(list []string) string { return strings.Join(list, ", ") },
		"diff":      diff,
	}
}

func relative(d time.Duration) string {
	var text string
	switch size := d.Abs(); {
	case size < time.Minute && d > 0:
		return "within a minute"
	case size < time.Minute:
		return "just now"
	case size < 90*time.Minute:
		text = fmt.Sprintf("%.0f min", size.Minutes())
	case size < 48*time.Hour:
		text = fmt.Sprintf("%.0f h", size.Hours())
	default:
		text = fmt.Sprintf("%.0f days", size.Hours()/24)
	}
	if d < 0 {
		return text + " ago"
	}
	return "in " + text
}

func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", int(d.Minutes()), int(d.Seconds())%60)
	}
	return fmt.Sprintf("%d h %d min", int(d.Hours()), int(d.Minutes())%60)
}

type diffLine struct{ Class, Text string }

// startsFile reports whether lines begin with the two that name a file, before its first hunk.
func startsFile(lines []string) bool {
	return len(lines) > 2 &&
		strings.HasPrefix(lines[0], "--- ") && strings.HasPrefix(lines[1], "+++ ") && strings.HasPrefix(lines[2], "@@")
}

func diff(text string) (lines []diffLine) {
	all := slices.Collect(strings.Lines(text))
	for i, line := range all {
		class := map[byte]string{'+': "added", '-': "removed", '@': "hunk"}[line[0]]
		if startsFile(all[i:]) || i > 0 && startsFile(all[i-1:]) {
			class = "hunk"
		}
		lines = append(lines, diffLine{class, line})
	}
	return lines
}
