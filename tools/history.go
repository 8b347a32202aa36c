package tools

import (
	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/jobctx"
)

// A journalIndex is a job's timeline, with what masking removed from its events.
// Replaying the journal and running the job go through it alike.
type journalIndex struct {
	jobctx.Timeline
	private map[*jobctx.Event][]byte
}

func (j *journalIndex) add(e *execution.Entry) {
	j.Add(&e.Event)
	if e.Private == nil {
		return
	}
	if j.private == nil {
		j.private = map[*jobctx.Event][]byte{}
	}
	j.private[&e.Event] = e.Private
}

// history returns what the journal says of one position, as of now.
func (s *session) history(pos jobctx.Position) jobctx.CallRecord {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *s.journal.Call(pos)
}

// private returns what masking removed from one of the timeline's events, or nil.
func (s *session) private(e *jobctx.Event) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.journal.private[e]
}

// outcome returns the result that an event records, masked.
func outcome(e *jobctx.Event) Result {
	switch {
	case e.Type != jobctx.CallDenied:
		return Result{Output: clipped(e.Output, maxResult), Reason: jobctx.Reason(e.Reason), Error: e.Error}
	case e.Decision == jobctx.Expired:
		return Result{Reason: jobctx.ReasonApprovalExpired, Error: e.Reason}
	case e.By != "":
		return Result{Reason: jobctx.ReasonApprovalDenied, Error: e.Reason}
	}
	denied := Result{Reason: jobctx.ReasonDenied, Error: denial(e.Tool, e.Verdict()).Error()}
	if e.Rule == unknownToolRule || e.Rule == invalidCallRule {
		denied.Slip = e.Reason
	}
	return denied
}

// stepOutcome is outcome for a step's caller, the routine's own text, which alone is given what masking removed.
func (s *session) stepOutcome(e *jobctx.Event) execution.Outcome {
	r := outcome(e)
	o := execution.Outcome{
		Output: r.Output, Cut: e.Cut, ExitCode: e.ExitCode, Reason: r.Reason, Error: r.Error, Final: r.final(),
	}
	if r.Reason != "" && e.ExitCode == 0 {
		o.ExitCode = execution.NoExitCode
	}
	output, streams := (&execution.Entry{Event: *e, Private: s.private(e)}).Unmasked()
	if output != nil {
		o.Output, o.Streams = *output, streams
	}
	return o
}
