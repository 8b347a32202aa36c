// Package view writes Remit's records for a terminal or a pipe. All text that
// passes through it is escaped, so that no name, command or output can steer the terminal.
package view

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"golang.org/x/term"

	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
)

// A Tone is how text stands out where there is colour.
type Tone int

// The tones.
const (
	Normal Tone = iota
	Strong
	Faint
	Good
	Warn
	Bad
)

var styles = map[Tone]lipgloss.Style{
	Strong: lipgloss.NewStyle().Bold(true),
	Faint:  lipgloss.NewStyle().Faint(true),
	Good:   lipgloss.NewStyle().Foreground(lipgloss.Green),
	Warn:   lipgloss.NewStyle().Foreground(lipgloss.Yellow),
	Bad:    lipgloss.NewStyle().Foreground(lipgloss.Red),
}

// A Span is text in a tone.
type Span struct {
	Tone Tone
	Text string
}

// S returns formatted text in the normal tone.
func S(format string, args ...any) Span { return Span{Normal, fmt.Sprintf(format, args...)} }

// Text returns text in the normal tone.
func Text[T ~string](text T) Span { return Span{Normal, string(text)} }

// Time returns a time as When writes it.
func Time(t time.Time) Span { return Text(When(t)) }

// In returns the span in another tone.
func (s Span) In(tone Tone) Span { return Span{tone, s.Text} }

// State returns a job's state, with its reason, in a fitting tone.
func State(state jobctx.State, reason jobctx.Reason) Span {
	text := string(state)
	if reason != "" && string(reason) != text {
		text += " (" + string(reason) + ")"
	}
	return Span{map[jobctx.State]Tone{
		jobctx.Succeeded: Good, jobctx.Failed: Bad, jobctx.Waiting: Warn, jobctx.Skipped: Warn,
	}[state], text}
}

// A Printer writes to one stream. It keeps the first error, which Err returns.
type Printer struct {
	// PolicyFile is the path of the worker's policy, if the command was given one.
	PolicyFile string

	out    io.Writer
	colour bool
	err    error
}

// New returns a printer that uses colour if out is a terminal and NO_COLOR is not set.
func New(out io.Writer) *Printer {
	return &Printer{out: out, colour: Terminal(out) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Terminal reports whether a stream is one.
func Terminal(stream io.Writer) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Err returns the first error in writing.
func (p *Printer) Err() error { return p.err }

func (p *Printer) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.out, text)
	}
}

func (p *Printer) paint(tone Tone, safe string) string {
	if !p.colour || tone == Normal || safe == "" {
		return safe
	}
	return styles[tone].TabWidth(lipgloss.NoTabConversion).Render(safe)
}

func (p *Printer) join(spans []Span) string {
	var line strings.Builder
	for _, s := range spans {
		line.WriteString(p.paint(s.Tone, plain.Line(s.Text)))
	}
	return line.String()
}

// Line writes spans as one line.
func (p *Printer) Line(spans ...Span) { p.write(p.join(spans) + "\n") }

// Prompt writes spans and leaves the line open.
func (p *Printer) Prompt(spans ...Span) { p.write(p.join(spans)) }

// Linef writes one formatted line.
func (p *Printer) Linef(format string, args ...any) { p.Line(S(format, args...)) }

// LineIn writes one formatted line in a tone.
func (p *Printer) LineIn(tone Tone, format string, args ...any) { p.Line(S(format, args...).In(tone)) }

// Block writes each line of text after a margin, so that none can pass for a line of Remit's own.
// Remit indents its own lines too, so a margin of spaces gains a bar from the second line on.
// With no margin at all the text is a document, and is written as it is.
func (p *Printer) Block(margin string, tone Tone, text string) {
	for line := range strings.Lines(text) {
		p.write(p.paint(Faint, margin) + p.paint(tone, plain.Text(strings.TrimSuffix(line, "\n"))) + "\n")
		if margin != "" && strings.TrimSpace(margin) == "" {
			margin += "| "
		}
	}
}

// Field writes a labelled value, unless it is empty.
func (p *Printer) Field(label string, spans ...Span) {
	if p.join(spans) != "" {
		p.Line(append([]Span{S("  %-11s", label).In(Faint)}, spans...)...)
	}
}

// JSON writes a value as one line of JSON.
func JSON[T any](p *Printer, value T) {
	line, err := json.Marshal(value)
	if err != nil && p.err == nil {
		p.err = err
	}
	p.write(string(line) + "\n")
}

// Table writes rows in columns under a heading.
func (p *Printer) Table(heading []string, rows [][]Span) {
	head := make([]Span, len(heading))
	for i, name := range heading {
		head[i] = Span{Faint, name}
	}
	rows = append([][]Span{head}, rows...)
	widths := make([]int, len(heading))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(plain.Line(cell.Text)))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			safe := plain.Line(cell.Text)
			line.WriteString(p.paint(cell.Tone, safe) + strings.Repeat(" ", widths[i]-lipgloss.Width(safe)+2))
		}
		p.write(strings.TrimRight(line.String(), " ") + "\n")
	}
}

// When writes a time in the local zone, or a dash for none.
func When(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format("2006-01-02 15:04:05 MST")
}

// Took writes a length of time to a useful precision.
func Took(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// List joins names with commas.
func List[T ~string](names []T) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = string(name)
	}
	return strings.Join(parts, ", ")
}

// brief returns the first line of text, cut to a width, and marks that there is more.
func brief(text string, width int) string {
	line, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if runes := []rune(line); len(runes) > width {
		return string(runes[:width]) + "…"
	}
	if rest != "" {
		return line + " …"
	}
	return line
}
