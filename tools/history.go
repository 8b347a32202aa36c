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

// outcome returns the result that an event records. Only a step's caller, the
// routine's own text, is given what masking removed.
func (s *session) outcome(e *jobctx.Event) Result {
	if e.Type == jobctx.CallDenied && e.By != "" {
		return Result{Reason: jobctx.ReasonApprovalDenied, Error: e.Reason}
	}
	if e.Type == jobctx.CallDenied {
		denied := Result{Reason: jobctx.ReasonDenied, Error: denial(e.Tool, e.Verdict()).Error()}
		if e.Rule == unknownToolRule || e.Rule == invalidCallRule {
			denied.Slip = e.Reason
		}
		return denied
	}
	r := Result{Output: clipped(e.Output, maxResult), Reason: jobctx.Reason(e.Reason), Error: e.Error}
	if private := s.private(e); private != nil {
		r.Output = string(private)
	}
	return r
}
