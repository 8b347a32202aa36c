package tools

import (
	"sync"
	"time"
	"unicode/utf8"

	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/jobctx"
)

const (
	maxResult = 50 << 10
	maxLog    = 10 << 20
	maxPiece  = 256 << 10 // of the log, in one row
	logDelay  = 50 * time.Millisecond
	cutRoom   = 64 // for the line that says what was cut
)

// An output collects what a call writes. It never makes the writer wait for the database.
type output struct {
	call *Call

	mu         sync.Mutex
	stream     *mask.Stream
	raw, shown clip
	unlogged   []byte
	logged     int
	timer      *time.Timer // runs while unlogged text waits
	done       bool

	logging sync.Mutex // keeps the pieces in order
}

func newOutput(c *Call) *output {
	o := &output{call: c, stream: c.masker.Stream(), raw: clip{limit: maxResult}, shown: clip{limit: maxResult}}
	if c.session.job.Plan.Overrides.Verbose {
		o.shown.limit = maxLog
	}
	return o
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.done {
		return 0, errClosed
	}
	o.raw.add(string(p))
	o.show(o.stream.Next(p))
	if o.timer == nil && len(o.unlogged) > 0 {
		o.timer = time.AfterFunc(logDelay, o.log)
	}
	return len(p), nil
}

func (o *output) show(text string) {
	o.shown.add(text)
	if o.logged > maxLog {
		return
	}
	o.unlogged = append(o.unlogged, text[:min(len(text), maxLog-o.logged)]...)
	if o.logged += len(text); o.logged > maxLog {
		o.unlogged = append(o.unlogged, "\n[the log of a call ends at 10 MiB]\n"...)
	}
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
		if claim.Lease.Log(claim.Recording, o.call.pos, string(text[:n])) != nil {
			return // the write of the call's result fails the same way, and halts the job
		}
		text = text[n:]
	}
}

// finish completes the log and puts the call's result in its call_end. Text, if any, takes the place of what was written.
// It returns a step's true output, if masking changed that.
func (o *output) finish(text string, end *jobctx.Event) (private []byte) {
	o.mu.Lock()
	o.done = true
	o.show(o.stream.Rest())
	end.Logged = o.logged > 0
	if text != "" {
		o.raw, o.shown = clip{limit: o.raw.limit}, clip{limit: o.shown.limit}
		o.raw.add(text)
		masked := o.call.masker.Text(text)
		if end.Logged = len(masked) > maxResult; end.Logged {
			o.show(masked)
		} else {
			o.shown.add(masked)
		}
	}
	end.Output = o.shown.String()
	if raw := o.raw.String(); o.call.pos.Parent() == "" && raw != end.Output {
		private = []byte(raw)
	}
	o.mu.Unlock()
	o.log()
	return private
}
