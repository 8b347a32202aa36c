package tools

import (
	"strconv"
	"strings"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/jobctx"
)

// A history is what the journal says of one position.
type history struct {
	// open is set while an attempt has started and not ended, and crashed if its worker died meanwhile.
	open, crashed bool
	// result is the latest attempt's call_end or call_denied.
	result   *execution.Entry
	failures int
	skipped  bool
	digest   string
	memos    []execution.Entry // of the open attempt
	// The open attempt's sub-calls are numbered from base+1. Highest is the highest so far.
	base, highest int
}

// A journalIndex is a job's journal, read by position.
type journalIndex struct {
	calls     map[jobctx.Position]*history
	usage     jobctx.Usage
	untrusted bool
}

func (j *journalIndex) at(pos jobctx.Position) *history {
	h := j.calls[pos]
	if h == nil {
		if j.calls == nil {
			j.calls = map[jobctx.Position]*history{}
		}
		h = &history{}
		j.calls[pos] = h
	}
	return h
}

// apply takes in one event. Replaying the journal and running the job go through it alike.
func (j *journalIndex) apply(e *execution.Entry) {
	if e.Type == jobctx.JobRequeued && e.Reason == string(jobctx.ReasonLeaseLost) {
		for _, h := range j.calls {
			h.crashed = h.open
		}
	}
	if e.Call == "" {
		return
	}
	if parent := e.Call.Parent(); parent != "" {
		n, _ := strconv.Atoi(strings.TrimPrefix(string(e.Call), string(parent)+".")) // the gate wrote it
		j.at(parent).highest = max(j.at(parent).highest, n)
	}
	h := j.at(e.Call)
	j.untrusted = j.untrusted || e.Untrusted
	switch e.Type {
	case jobctx.CallStart:
		h.open, h.crashed, h.result, h.memos, h.digest = true, false, nil, nil, e.Digest
	case jobctx.CallEnd, jobctx.CallDenied:
		h.open, h.crashed, h.result, h.memos, h.base = false, false, new(*e), nil, h.highest
		if !e.OK {
			h.failures++
		}
	case jobctx.CallMemo:
		h.memos = append(h.memos, *e)
		j.usage.Turns += e.Usage.Turns
		j.usage.Input += e.Usage.Input
		j.usage.Output += e.Usage.Output
		j.usage.Cached += e.Usage.Cached
	case jobctx.StepSkipped:
		h.skipped = true
	default:
	}
}

// outcome returns the result that an event records. Only a step's caller, the
// routine's own text, is given what masking removed.
func outcome(e *execution.Entry) Result {
	if e.Type == jobctx.CallDenied && e.By != "" {
		return Result{Reason: jobctx.ReasonApprovalDenied, Error: e.Reason}
	}
	if e.Type == jobctx.CallDenied {
		return Result{Reason: jobctx.ReasonDenied, Error: denial(e.Tool, e.Verdict()).Error()}
	}
	r := Result{Output: clipped(e.Output, maxResult), Reason: jobctx.Reason(e.Reason), Error: e.Error}
	if e.Private != nil {
		r.Output = string(e.Private)
	}
	return r
}
