// Package notice decides what people should hear of a routine's jobs, and words it. It does no I/O.
package notice

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// A Notice is something that people should hear of.
type Notice struct {
	Kind     jobctx.NoticeKind
	Routine  string
	Job      jobctx.JobID
	Approval jobctx.ApprovalID
	Detail   string
}

// Wanted reports whether a routine's notify, or the default where it is silent, sends a kind of notice to a target.
func Wanted(wish jobctx.Notify, kind jobctx.NoticeKind, target string, optIn bool) bool {
	toTarget := slices.Contains(wish.Targets, target) || wish.Targets == nil && !optIn
	ofKind := slices.Contains(wish.Events, kind) || wish.Events == nil && kind != jobctx.NoticeSuccess
	// The routine asks for these by a step or by `expect`.
	requested := kind == jobctx.NoticeMessage || kind == jobctx.NoticeOverdue || kind == jobctx.NoticeLate
	return toTarget && (ofKind || requested)
}

// Overdue tells of a routine that has gone without a success for as long as it expects one.
func Overdue(routine string, lastSuccess time.Time, every time.Duration) Notice {
	detail := "no job has succeeded yet"
	if !lastSuccess.IsZero() {
		detail = "its last success was at " + lastSuccess.Format(time.RFC3339)
	}
	detail += fmt.Sprintf(", and one is expected every %s", every)
	return Notice{Kind: jobctx.NoticeOverdue, Routine: routine, Detail: detail}
}

// Late tells of a job that has been live for longer than its routine expects.
func Late(routine string, job jobctx.JobID, within time.Duration) Notice {
	detail := fmt.Sprintf("it is expected to finish within %s", within)
	return Notice{Kind: jobctx.NoticeLate, Routine: routine, Job: job, Detail: detail}
}

// A Result is how a job ended.
type Result struct {
	Job    jobctx.JobID
	State  jobctx.State
	Reason jobctx.Reason
	Detail string
	// Inputs returns the job's, masked. It is a function because most results never need them decoded.
	Inputs func() jobctx.Vars
}

// Health is what is remembered of one routine's results.
type Health struct {
	Routine       string
	NotifySuccess bool
	// Failures counts those in a row, whatever their inputs. At PauseAfter, unless that is zero, Paused is set.
	Failures, PauseAfter int
	Paused               bool
	Streaks              Streaks
}

// Count takes in one result, and returns what people should hear of it.
func (h *Health) Count(r Result, now time.Time) (notices []Notice) {
	tell := func(kind jobctx.NoticeKind, detail string) {
		notices = append(notices, Notice{Kind: kind, Routine: h.Routine, Job: r.Job, Detail: detail})
	}
	if r.State == jobctx.Succeeded {
		h.Failures = 0
		if count := h.Streaks.end(r); count > 0 {
			tell(jobctx.NoticeRecovery, "it succeeded after "+failures(count)+describeInputs(r.Inputs()))
		}
		if h.NotifySuccess {
			tell(jobctx.NoticeSuccess, strings.TrimSpace(describeInputs(r.Inputs())))
		}
	}
	if r.State != jobctx.Failed {
		return notices
	}
	h.Failures++
	if count, due := h.Streaks.extend(r, now); due {
		detail := fmt.Sprintf("%s (%s): %s%s", failures(count), r.Reason, r.Detail, describeInputs(r.Inputs()))
		if h.Streaks.noticedLately(now) >= maxNoticed {
			detail += "\nFailures with yet other inputs get no notice for some hours; `remit report` counts them all."
		}
		tell(jobctx.NoticeFailure, detail)
	}
	if h.PauseAfter > 0 && h.Failures >= h.PauseAfter && !h.Paused {
		h.Paused = true
		tell(jobctx.NoticePaused, "it was paused after "+failures(h.Failures))
	}
	return notices
}

func failures(n int) string {
	if n == 1 {
		return "1 failure"
	}
	return fmt.Sprintf("%d failures in a row", n)
}
