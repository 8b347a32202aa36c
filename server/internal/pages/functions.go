package pages

import (
	"cmp"
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/describe"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
)

// gistLength is how much of a value a list shows.
const gistLength = 200

// functions are what templates may call. None returns markup.
func (s *Pages) functions() template.FuncMap {
	now := s.service.Now
	return template.FuncMap{
		"at":        func(path string) string { return s.public.Path + path },
		"routineAt": func(name string) string { return s.public.Path + routinePath(name) },
		"when":      describe.When,
		"stamp":     func(t time.Time) string { return t.Format(time.RFC3339) },
		"relative":  func(t time.Time) string { return relative(t.Sub(now())) },
		"span":      span,
		"length":    func(d jobctx.Duration) string { return strings.TrimSuffix(span(time.Duration(d)), " 0 min") },
		"took":      s.took,
		"params":    describe.Params,
		"inForce":   func(o jobctx.Overrides) string { return routines.InForce(o, now()).String() },
		"short":     func(id jobctx.JobID) jobctx.JobID { return id[max(0, len(id)-6):] },
		"join":      func(list []string) string { return strings.Join(list, ", ") },
		"diff":      readDiff,
		"lines":     countLines,
		"long":      isLong,
		"tall":      mayScroll,
		"count":     plain.Count,
		"answer":    describe.Answer,
		"cut":       func(text string) string { return plain.Cut(text, gistLength) },
		"phrases":   phrases,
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

// took is the time from a job's first start to its end, or to now.
func (s *Pages) took(job jobctx.Job) time.Duration {
	if job.StartedAt.IsZero() {
		return 0
	}
	return max(0, cmp.Or(job.EndedAt, s.service.Now()).Sub(job.StartedAt))
}
