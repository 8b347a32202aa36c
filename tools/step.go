package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/retry"
	"github.com/remit-run/remit/jobctx"
)

const (
	firstBackoff = time.Second
	maxBackoff   = time.Hour
	// maxItemShown bounds the copy of an item in events.
	maxItemShown = 200
)

// Step returns the final result of a step's call: from the journal if it
// has one, and otherwise by deciding and running it. The error is a Halt.
func (s *session) Step(ctx context.Context, call execution.StepCall) (execution.Outcome, error) {
	if call.Item > 0 {
		s = s.forItem()
	}
	req, pos := s.stepRequest(call), call.Position()
	for fresh := false; ; fresh = true {
		h := s.history(pos)
		if h.Result != nil && h.Status != jobctx.StatusSkipped {
			o := s.stepOutcome(h.Result)
			if o.Reason == "" || o.Final || h.Result.Inherited || h.Failures > req.step.Retries {
				return o, nil
			}
			if fresh && o.Reason != jobctx.ReasonInterrupted {
				wait := retry.Delay(cmp.Or(time.Duration(req.step.Backoff), firstBackoff), maxBackoff, h.Failures)
				return execution.Outcome{}, s.halt(&execution.Suspend{Reason: jobctx.ReasonBackoff, Delay: wait})
			}
		}
		done := s.host.folders.track(s.authority)
		err := s.attempt(ctx, pos, req)
		done()
		if err != nil {
			return execution.Outcome{}, err
		}
	}
}

// head returns what every event of a step's call says of it.
func (s *session) head(call execution.StepCall) jobctx.Event {
	step := s.job.Plan.StepAt(call.Index)
	e := jobctx.Event{Call: call.Position(), Tool: step.Tool, Step: step.ID}
	if call.Item > 0 {
		e.Item = clipped(s.masker.Param(call.ItemText), maxItemShown)
	}
	return e
}

// Past returns where the step at an index stands in the journal, and its latest outcome.
func (s *session) Past(index int) (jobctx.CallStatus, execution.Outcome) {
	h := s.history(jobctx.StepPosition(index))
	if h.Result == nil || h.Status == jobctx.StatusSkipped {
		return h.Status, execution.Outcome{ExitCode: execution.NoExitCode}
	}
	return h.Status, s.stepOutcome(h.Result)
}

// Skip records that a step's call is not made.
func (s *session) Skip(call execution.StepCall, why string) {
	if s.history(call.Position()).Status != jobctx.StatusSkipped {
		e := s.head(call)
		e.Type, e.Detail = jobctx.StepSkipped, s.masker.Text(why)
		s.record(e)
	}
}

// Announce records how many items a step has.
func (s *session) Announce(index, items int) {
	if s.history(jobctx.StepPosition(index)).Status == jobctx.StatusPending {
		e := s.head(execution.StepCall{Index: index})
		e.Type, e.Items = jobctx.StepItems, items
		s.record(e)
	}
}

// Conclude records an outcome that no tool gave, unless the journal has one, and returns the journal's.
func (s *session) Conclude(call execution.StepCall, o execution.Outcome) execution.Outcome {
	if h := s.history(call.Position()); h.Result != nil && h.Status != jobctx.StatusSkipped {
		return s.stepOutcome(h.Result)
	}
	end := execution.Entry{Event: s.head(call)}
	end.Type, end.OK, end.Reason = jobctx.CallEnd, o.Reason == "", string(o.Reason)
	end.Error = clipped(s.masker.Param(o.Error), maxError)
	end.ExitCode = max(o.ExitCode, 0)
	end.Cut = o.Cut || len(o.Output) > maxResult
	if output := clipped(o.Output, maxResult); o.Streams != nil {
		end.KeepStreams(output, *o.Streams)
	} else if output != "" {
		end.Private = []byte(output)
	}
	end.Output = clipped(s.masker.Text(o.Output), maxResult)
	end.Logged = end.Output != "" // by its items
	s.recordMasked(end.Event, end.Private)
	return s.stepOutcome(s.history(call.Position()).Result)
}

// Recall returns the values that the routine had remembered under some keys when the job first asked.
func (s *session) Recall(ctx context.Context, keys []string) (values jobctx.Vars, _ error) {
	if read := s.journal.State; read != nil {
		data := s.private(read)
		if data == nil {
			data = read.Data
		}
		if err := json.Unmarshal(data, &values); err != nil {
			return nil, s.halt(execution.Fail(jobctx.ReasonToolError, fmt.Sprintf("read the job's state: %v", err)))
		}
		return values, nil
	}
	remembered, err := s.claim.Memory.Remembered(ctx, s.job.Routine)
	if err != nil {
		return nil, s.cutOff(ctx, err)
	}
	read, values := jobctx.Event{Type: jobctx.StateRead}, jobctx.Vars{}
	for _, r := range remembered {
		if slices.Contains(keys, r.Key) {
			values[r.Key], read.Untrusted = r.Value, read.Untrusted || r.Untrusted
		}
	}
	private, _ := json.Marshal(values) // text always encodes
	if read.Data, _ = s.masker.JSON(private); slices.Equal(read.Data, private) {
		private = nil
	}
	s.recordMasked(read, private)
	return values, nil
}

// StepsEnding returns how the steps before finally ended, or nil if they have yet to.
func (s *session) StepsEnding() *execution.Ending {
	e := s.journal.Finally
	if e == nil {
		return nil
	}
	return &execution.Ending{State: e.State, Reason: jobctx.Reason(e.Reason), Detail: e.Detail}
}
