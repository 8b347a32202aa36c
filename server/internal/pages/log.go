package pages

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/describe"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/reply"
)

var (
	// colourCode also matches the erasing of a line's rest, which grep and gcc send with each colour.
	// Other escapes stay, and are made visible.
	colourCode = regexp.MustCompile(`\x1b\[([0-9;:]*m|0?K)`)
	// unfinishedCode is what a piece of output ends with, if the next piece may complete a colour code.
	unfinishedCode = regexp.MustCompile(`\x1b(\[[0-9;:]{0,40})?$`)
	// lineEnds makes each drawing of a progress bar a line.
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// readable returns a command's output without what only a terminal makes sense of.
func readable(output string) string { return lineEnds.Replace(colourCode.ReplaceAllString(output, "")) }

// log sends all of a job's output, with what was decided and how each call ended, as plain text.
func (s *Pages) log(v *visit) error {
	job, err := s.service.Job(v.ctx, v.Caller, jobID(v))
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	log := logWriter{out: v.w, held: map[jobctx.Position]string{}}
	if err := s.readJournal(v, job.ID, &journalPlace{}, log.add); err != nil {
		log.line("", "the log is cut short here: %s; `remit logs %s` prints all of it",
			reply.Explain(s.service.Log, err).Detail, job.ID)
	}
	return nil
}

// A logWriter writes a journal as text. Remit's own lines start with the call's position in brackets.
type logWriter struct {
	out io.Writer
	// current is the call that the last text belongs to, and midLine is set if that text did not end its line.
	current jobctx.Position
	midLine bool
	held    map[jobctx.Position]string
}

func (l *logWriter) add(e jobctx.Event) {
	switch e.Type {
	case jobctx.CallStart:
		l.title(e)
		if e.Detail != "" {
			l.line(e.Call, "warning: %s", e.Detail)
		}
	case jobctx.CallOutput:
		text := l.held[e.Call] + e.Output
		l.held[e.Call] = unfinishedCode.FindString(text)
		l.output(e.Call, strings.TrimSuffix(text, l.held[e.Call]))
	case jobctx.CallEnd:
		l.end(e)
	case jobctx.CallDenied:
		l.title(e)
		l.refusal(e)
	case jobctx.CallMemo:
		l.memo(e)
	case jobctx.ApprovalRequested:
		l.line(e.Call, "asks a person: %s %s", e.Tool, e.Summary)
	case jobctx.ApprovalDecided:
		l.line(e.Call, "%s", describe.Answer(e.Decision, e.By, e.Note))
	case jobctx.StepSkipped:
		l.line(e.Call, "skipped: %s", e.Detail)
	case jobctx.StepItems:
		l.line(e.Call, "%s for %s", e.Tool, plain.Count(e.Items, "item"))
	case jobctx.JobStart:
		l.line("", "running on %s", e.Worker)
	case jobctx.JobRequeued:
		l.line("", "%s", joined("back in the queue", e.Reason, e.Detail))
	case jobctx.JobParked:
		l.line("", "%s", joined("waiting", e.Reason, e.Detail))
	case jobctx.StateRead:
		l.line("", "read the state %s", e.Data)
	case jobctx.FinallyStart:
		l.line("", "%s", joined("finally, after", string(e.State), e.Reason))
	case jobctx.JobEnd:
		l.line("", "%s", joined(string(e.State), e.Reason, e.Detail))
	case jobctx.JobQueued:
	}
}

// joined puts colons between those of some texts that are not empty.
func joined(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), ": ")
}

func (l *logWriter) title(e jobctx.Event) {
	text := string(e.Tool) + " " + e.Summary
	if e.Item != "" {
		text += " for " + e.Item
	}
	if e.Attempt > 1 {
		text += fmt.Sprintf(" (attempt %d)", e.Attempt)
	}
	l.line(e.Call, "%s", text)
}

func (l *logWriter) memo(e jobctx.Event) {
	switch {
	case e.Logged || strings.TrimSpace(e.Summary) == "":
	case slices.Contains(modelMemos, e.Memo):
		l.line(e.Call, "the model said (not verified): %s", e.Summary)
	default:
		l.line(e.Call, "%s", e.Summary)
	}
}

func (l *logWriter) refusal(e jobctx.Event) {
	if e.By != "" || e.Decision != "" {
		l.line(e.Call, "denied: %s", e.Reason)
		return
	}
	l.line(e.Call, "%s", joined(fmt.Sprintf("denied by the %s layer", e.Layer), e.Rule, e.Reason))
	for remedy := range strings.Lines(strings.TrimSpace(e.Remedy + "\n" + e.MoreRemedies)) {
		l.line(e.Call, "to permit it, add to that layer: %s", strings.TrimSpace(remedy))
	}
}

func (l *logWriter) end(e jobctx.Event) {
	l.output(e.Call, l.held[e.Call])
	delete(l.held, e.Call)
	if !e.Logged {
		l.output(e.Call, e.Output)
	}
	var exit string
	if e.ExitCode != 0 || e.OK && e.Tool == "shell" {
		exit = fmt.Sprintf("exit status %d", e.ExitCode)
	}
	switch {
	case e.OK:
		l.line(e.Call, "%s", joined("succeeded", exit))
	case slices.Contains(cancellations, jobctx.Reason(e.Reason)):
		l.line(e.Call, "%s", e.Reason)
	case strings.Contains(e.Error, exit):
		l.line(e.Call, "%s", joined("failed", e.Reason, e.Error))
	default:
		l.line(e.Call, "%s", joined("failed", e.Reason, exit, e.Error))
	}
}

// output writes what a call printed. Items run side by side, so it says when the call changes.
func (l *logWriter) output(call jobctx.Position, text string) {
	if text = plain.Text(readable(text)); text == "" {
		return
	}
	if call != l.current {
		l.line(call, "goes on")
	}
	l.write(text)
}

// line writes one of Remit's own, about a call or, with no position, about the job.
func (l *logWriter) line(call jobctx.Position, format string, args ...any) {
	if l.midLine {
		l.write("\n")
	}
	l.current = call
	l.write(fmt.Sprintf("[%s] %s\n", cmp.Or(call, "job"), plain.Line(fmt.Sprintf(format, args...))))
}

func (l *logWriter) write(text string) {
	l.midLine = !strings.HasSuffix(text, "\n")
	_, _ = io.WriteString(l.out, text) // the visitor may have gone
}
