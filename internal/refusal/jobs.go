package refusal

import (
	"fmt"
	"time"

	"github.com/remit-run/remit/jobctx"
)

func conflictf(format string, args ...any) error { return Conflict(fmt.Sprintf(format, args...)) }

// AlreadyEnded refuses a change to a job that has ended.
func AlreadyEnded(id jobctx.JobID, state jobctx.State) error {
	return conflictf("job %s has already ended: it %s", id, pastTense(state))
}

// NothingToRetry refuses the retry of a job that neither failed nor was cancelled.
func NothingToRetry(id jobctx.JobID, state jobctx.State) error {
	if !state.Ended() {
		return conflictf("job %s is still %s; wait for it, or cancel it first", id, state)
	}
	return conflictf("job %s %s, so there is nothing to retry; trigger its routine for a new job", id, pastTense(state))
}

// AlreadyRetried refuses a second retry of one job.
func AlreadyRetried(id, retry jobctx.JobID) error {
	return conflictf("job %s was already retried as job %s; look at that one, or retry it", id, retry)
}

// TooLate refuses an answer to an ask that no longer waits for one.
func TooLate(a jobctx.Approval) error {
	when := a.DecidedAt.Format(time.RFC3339)
	switch a.State {
	case jobctx.Approved, jobctx.Denied:
		return conflictf("ask %s was already %s by %s at %s; your answer changed nothing",
			a.ID, a.State, a.DecidedBy, when)
	case jobctx.Expired:
		return conflictf("ask %s expired at %s; `remit retry %s` asks again",
			a.ID, a.ExpiresAt.Format(time.RFC3339), a.Job)
	default:
		return conflictf("ask %s was withdrawn at %s, because its job was cancelled", a.ID, when)
	}
}

func pastTense(state jobctx.State) string {
	if state == jobctx.Succeeded || state == jobctx.Failed {
		return string(state)
	}
	return "was " + string(state)
}
