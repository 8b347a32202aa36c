package view

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/describe"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
)

const maxTitle = 140

// A Story tells a job's events as they come.
type Story struct {
	p       *Printer
	job     jobctx.Job
	starts  int
	began   map[jobctx.Position]time.Time
	partial string // output whose line has not ended
	from    jobctx.Position
}

// Story starts the story of a job.
func (p *Printer) Story(job jobctx.Job) *Story {
	return &Story{p: p, job: job, began: map[jobctx.Position]time.Time{}}
}

func indent(pos jobctx.Position) string { return strings.Repeat("  ", strings.Count(string(pos), ".")) }

// Tell writes one event.
func (s *Story) Tell(e jobctx.Event) {
	if e.Type == jobctx.CallOutput {
		s.output(e.Call, e.Output)
		return
	}
	s.Flush()
	p, in := s.p, indent(e.Call)
	switch e.Type {
	case jobctx.JobQueued:
		p.Line(Span{Strong, s.job.Routine}, S("  job %s", e.Job).In(Faint))
	case jobctx.JobStart:
		s.starts++
		if s.starts > 1 {
			p.LineIn(Faint, "resumed on %s", e.Worker)
		} else if text := Overrides(e.Overrides, e.Time); text != "" {
			p.LineIn(Warn, "overrides: %s", text)
		}
	case jobctx.JobRequeued:
		p.LineIn(Warn, "back in the queue: %s", strings.TrimSuffix(e.Reason+", "+e.Detail, ", "))
	case jobctx.JobParked, jobctx.StateRead, jobctx.StepItems, jobctx.FinallyStart:
		s.steer(e)
	case jobctx.StepSkipped:
		p.LineIn(Faint, "[%s] %s skipped: %s", e.Call, name(e), e.Detail)
	case jobctx.CallStart:
		s.began[e.Call] = e.Time
		s.title(e)
		if e.Detail != "" {
			p.LineIn(Warn, "%s    warning: %s", in, e.Detail)
		}
	case jobctx.CallMemo:
		if !e.Logged {
			p.Block(in+"    > ", Faint, e.Summary)
		}
	case jobctx.CallEnd:
		s.end(e)
	case jobctx.CallDenied:
		s.title(e)
		if e.By != "" || e.Decision != "" {
			p.LineIn(Bad, "%s    %s", in, e.Reason)
		} else {
			first, _, _ := strings.Cut(string(e.Call), ".")
			step, _ := strconv.Atoi(first) // a position without a number has no line to show
			p.Refusal(in+"    ", e.Verdict(), e.Tools, s.job.Plan.File, step)
		}
	case jobctx.ApprovalRequested:
		s.title(e)
		p.Line(S("%s    waits for a person", in).In(Warn), S(": ask %s", e.ApprovalID))
	case jobctx.ApprovalDecided:
		p.LineIn(Faint, "%s    %s", in, describe.Answer(e.Decision, e.By, e.Note))
	case jobctx.JobEnd:
		p.Line(S("job "), State(e.State, jobctx.Reason(e.Reason)),
			S(" after %s", Took(max(0, e.Time.Sub(s.job.CreatedAt)))).In(Faint))
		if e.Reason != string(jobctx.ReasonDenied) || !strings.Contains(e.Detail, " layer denied ") {
			// a refusal has just been told in full
			p.Block("  ", Normal, e.Detail)
		}
	case jobctx.CallOutput:
	}
}

// steer tells an event of the job's course.
func (s *Story) steer(e jobctx.Event) {
	switch {
	case e.Type == jobctx.StepItems:
		s.began[e.Call] = e.Time
		s.p.Line(S("[%s] %s", e.Call, name(e)).In(Strong), S(" for %s", plain.Count(e.Items, "item")))
	case e.Type == jobctx.StateRead:
		s.p.LineIn(Faint, "state: %s", brief(string(e.Data), maxTitle))
	case e.Type == jobctx.FinallyStart:
		s.p.Line(S("finally").In(Strong), S(", after the outcome "), State(e.State, jobctx.Reason(e.Reason)))
	case e.Reason == string(jobctx.ReasonChildren):
		s.p.LineIn(Faint, "%s", cmp.Or(e.Detail, "waits for its children"))
	default:
		s.p.LineIn(Faint, "waits %s", e.Detail)
	}
}

// Item returns the start of an item's text, on one line.
func Item(text string) string { return brief(text, maxTitle/2) }

// label returns what tells the lines of items apart, since those may run side by side.
func label(pos jobctx.Position) string {
	if pos.ItemNumber() == 0 {
		return ""
	}
	return "[" + string(pos) + "] "
}

func name(e jobctx.Event) string { return strings.TrimPrefix(e.Step+": "+string(e.Tool), ": ") }

func (s *Story) title(e jobctx.Event) {
	spans := []Span{S("%s[%s] %s", indent(e.Call), e.Call, name(e)).In(Strong)}
	if e.Summary != "" && e.Tool != "echo" {
		spans = append(spans, S(" %s", brief(e.Summary, maxTitle)))
	}
	if e.Item != "" {
		spans = append(spans, S(" for %s", Item(e.Item)))
	}
	if e.Attempt > 1 {
		spans = append(spans, S(" (attempt %d)", e.Attempt).In(Warn))
	}
	if e.Type == jobctx.CallStart && e.By != "" {
		spans = append(spans, S(" (approved by %s)", strings.TrimSuffix(e.By+", "+e.Note, ", ")).In(Faint))
	}
	s.p.Line(spans...)
}

func (s *Story) end(e jobctx.Event) {
	p, in := s.p, indent(e.Call)
	if e.Inherited {
		p.LineIn(Faint, "[%s] %s keeps its result from job %s", e.Call, name(e), s.job.Plan.RetryOf)
		return
	}
	began, started := s.began[e.Call]
	if !started && !e.OK { // it failed before it could start
		s.title(e)
	}
	if !e.Logged {
		text := e.Output
		if lines := strings.SplitAfterN(text, "\n", 9); in != "" && len(lines) > 8 { // a model reads whole files
			text = strings.Join(lines[:8], "") + "…"
		}
		s.output(e.Call, text)
		s.Flush()
	}
	took := Span{}
	if started {
		took = S(" (%s)", Took(e.Time.Sub(began))).In(Faint)
	}
	if e.OK && e.Child != "" {
		took.Text += " job " + string(e.Child)
	}
	if e.OK {
		p.Line(S("%s    %sok", in, label(e.Call)).In(Good), took)
	} else {
		p.Line(S("%s    %sfailed: %s", in, label(e.Call), e.Error).In(Bad), took)
	}
}

// maxPartial is how much of an unfinished line is held before it is shown anyway.
const maxPartial = 4096

func (s *Story) output(pos jobctx.Position, text string) {
	if pos != s.from {
		s.Flush()
	}
	// A progress bar redraws its line; here each drawing is a line.
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(s.partial + text)
	cut := strings.LastIndexByte(text, '\n') + 1
	if len(text)-cut > maxPartial {
		cut = len(text)
	}
	s.from, s.partial = pos, text[cut:]
	s.p.Block(indent(pos)+"    "+label(pos)+"| ", Normal, plain.Uncoloured(text[:cut]))
}

// Flush writes output whose line has not ended.
func (s *Story) Flush() {
	if s.partial != "" {
		s.output(s.from, "\n")
	}
}
