package refusal

import (
	"time"

	"github.com/remit-run/remit/jobctx"
)

// NoRoutine reports a routine that is not stored.
func NoRoutine(name string) error {
	return NotFoundf("there is no routine %q; `remit routines` lists them, and `remit apply FILE` adds one", name)
}

// AlreadyEnded refuses a change to a job that has ended.
func AlreadyEnded(id jobctx.JobID, state jobctx.State) error {
	return Conflictf("job %s has already ended: it %s", id, pastTense(state))
}

// NothingToRetry refuses the retry of a job that neither failed nor was cancelled.
func NothingToRetry(id jobctx.JobID, state jobctx.State) error {
	if !state.Ended() {
		return Conflictf("job %s is still %s; wait for it, or cancel it first", id, state)
	}
	return Conflictf("job %s %s, so there is nothing to retry; trigger its routine for a new job", id, pastTense(state))
}

// AlreadyRetried refuses a second retry of one job.
func AlreadyRetried(id, retry jobctx.JobID) error {
	return Conflictf("job %s was already retried as job %s; look at that one, or retry it", id, retry)
}

// TooLate refuses an answer to an ask that no longer waits for one.
func TooLate(a jobctx.Approval) error {
	when := a.DecidedAt.Format(time.RFC3339)
	switch a.State {
	case jobctx.Approved, jobctx.Denied:
		return Conflictf("ask %s was already %s by %s at %s; your answer changed nothing",
			a.ID, a.State, a.DecidedBy, when)
	case jobctx.Expired:
		return Conflictf("ask %s expired at %s; `remit retry %s` asks again",
			a.ID, a.ExpiresAt.Format(time.RFC3339), a.Job)
	default:
		return Conflictf("ask %s was withdrawn at %s, because its job was cancelled", a.ID, when)
	}
}

// NoStandingGrant refuses a standing grant for an ask that cannot have one.
func NoStandingGrant(a jobctx.Approval) error {
	if len(a.Approvers) > 0 {
		return Conflictf("no standing grant can stand in for approvers; approve it without --always")
	}
	return Conflictf("no standing grant can answer an ask of the %s layer; approve it without --always", a.Layer)
}

func pastTense(state jobctx.State) string {
	if state == jobctx.Succeeded || state == jobctx.Failed {
		return string(state)
	}
	return "was " + string(state)
}
