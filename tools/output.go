package tools

import (
	"bytes"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/jobctx"
)

const (
	maxResult   = 50 << 10
	maxLog      = 10 << 20
	maxEnd      = 1 << 20 // of a log that was cut, kept from its end
	maxLastLine = 500
	maxPiece    = 256 << 10 // of the log, in one row
	logDelay    = 50 * time.Millisecond
	cutRoom     = 64 // for the line that says what was cut
)

// An output collects what a call writes. It never makes the writer wait for the database.
type output struct {
	call *Call

	mu         sync.Mutex
	stream     *mask.Stream
	raw, shown clip
	unlogged   []byte
	logged     int
	end        []byte      // the latest of what came after maxLog, which is logged when the call ends
	unfinished bool        // the last line has no line break yet
	timer      *time.Timer // runs while unlogged text waits
	done       bool
	kept       *keptStreams // nil unless a later step needs them

	logging sync.Mutex // keeps the pieces in order
}

func newOutput(c *Call) *output {
	o := &output{call: c, stream: c.masker.Stream(), raw: clip{limit: maxResult}, shown: clip{limit: maxResult}}
	if c.session.job.Plan.Overrides.Verbose {
		o.shown.limit = maxLog
	}
	if c.decision.own.Keep {
		o.kept = &keptStreams{stderrMask: c.masker.Stream()}
	}
	return o
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.kept != nil && !o.kept.ofCommand {
		o.kept.stdout.Add(execution.Stream{Text: string(p)})
	}
	return o.take(p, o.stream)
}

// take adds to the output what one source wrote. Each source is masked alone, so that none splits another's secret.
func (o *output) take(p []byte, source *mask.Stream) (int, error) {
	if o.done {
		return 0, errClosed
	}
	if len(p) > 0 {
		o.unfinished = p[len(p)-1] != '\n'
	}
	o.raw.add(string(p))
	o.show(source.Next(p))
	if o.timer == nil && len(o.unlogged) > 0 {
		o.timer = time.AfterFunc(logDelay, o.log)
	}
	return len(p), nil
}

func (o *output) show(text string) {
	o.shown.add(text)
	room := max(0, maxLog-o.logged)
	head := text[:min(len(text), room)]
	o.unlogged = append(o.unlogged, head...)
	if o.logged <= maxLog && len(text) > room {
		o.unlogged = append(o.unlogged, "\n[the log has reached 10 MiB; its end follows when the call ends]\n"...)
	}
	o.logged += len(text)
	o.end = append(o.end, text[len(head):]...)
	if len(o.end) > 2*maxEnd {
		o.end = append(o.end[:0], o.end[len(o.end)-maxEnd:]...)
	}
}

// showEnd adds the end of a log that was cut, from the start of a line if there is one near.
func (o *output) showEnd() {
	end := o.end[max(0, len(o.end)-maxEnd):]
	if o.logged-maxLog > len(end) {
		if i := bytes.IndexByte(end[:maxLastLine], '\n'); i >= 0 {
			end = end[i+1:]
		}
		o.unlogged = fmt.Appendf(o.unlogged, "[… %d bytes cut …]\n", o.logged-maxLog-len(end))
	}
	o.unlogged = append(o.unlogged, bytes.ToValidUTF8(end, []byte("?"))...)
}

// forget makes the call's result empty, whatever was written. The log keeps it.
func (o *output) forget() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.raw, o.shown = clip{limit: o.raw.limit}, clip{limit: o.shown.limit}
}

// lastLine returns the masked last line of a log that was cut, or "" if the log is whole.
func (o *output) lastLine() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	end := bytes.TrimSpace(o.end)
	return clipped(string(end[bytes.LastIndexByte(end, '\n')+1:]), maxLastLine)
}

// midLine reports whether what was written ends within a line.
func (o *output) midLine() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.unfinished
}

// recent returns the head and tail of what was written, unmasked.
func (o *output) recent() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.raw.String()
}

func (o *output) log() {
	o.logging.Lock()
	defer o.logging.Unlock()
	o.mu.Lock()
	text := o.unlogged
	if o.timer != nil {
		o.timer.Stop()
	}
	o.unlogged, o.timer = nil, nil
	o.mu.Unlock()
	claim := &o.call.session.claim
	for len(text) > 0 {
		n := min(len(text), maxPiece)
		for i := 0; i < utf8.UTFMax && n < len(text) && !utf8.RuneStart(text[n]); i++ {
			n--
		}
		if claim.Journal.Log(claim.Recording, o.call.pos, string(text[:n])) != nil {
			return // the write of the call's result fails the same way, and halts the job
		}
		text = text[n:]
	}
}

// finish completes the log and puts the call's result in its call_end.
// Text, if any, takes the place of what was written.
// It returns a step's true output, if masking changed that, or its streams are kept.
func (o *output) finish(text string, end *jobctx.Event) (private []byte) {
	o.mu.Lock()
	o.done = true
	o.show(o.stream.Rest())
	if o.kept != nil {
		o.show(o.kept.stderrMask.Rest())
	}
	end.Logged = o.logged > 0
	if text != "" {
		o.raw, o.shown = clip{limit: o.raw.limit}, clip{limit: o.shown.limit}
		o.raw.add(text)
		masked := o.call.masker.Text(text)
		end.Logged = len(masked) > maxResult
		if end.Logged {
			o.show(masked)
		} else {
			o.shown.add(masked)
		}
	}
	o.showEnd()
	end.Output = o.shown.String()
	end.Cut = o.raw.total > o.raw.limit
	if raw := o.raw.String(); o.kept != nil {
		var e execution.Entry
		e.KeepStreams(raw, o.kept.streams(text))
		end.Kept, private = e.Kept, e.Private
	} else if o.call.pos.Parent() == "" && raw != end.Output {
		private = []byte(raw)
	}
	o.mu.Unlock()
	o.log()
	return private
}
