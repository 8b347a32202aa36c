package storage_test

import (
	"fmt"

	"github.com/anishathalye/porcupine"

	"github.com/remit-run/remit/jobctx"
)

// A verb is something that a worker, a scheduler or a person does to a job.
type verb string

const (
	// A worker's. All but the claims are made under a lease, which may have been lost.
	doClaim   verb = "claim"
	doForge   verb = "claim with a changed envelope"
	doOpen    verb = "open"
	doWrite   verb = "write"
	doAsk     verb = "ask"
	doRequeue verb = "requeue"
	doRelease verb = "release"
	doEnd     verb = "end"
	// These concern all jobs at once.
	doSilence      verb = "let the frail worker's heartbeat lapse"
	doRenew        verb = "renew it"
	doDispatch     verb = "dispatch"
	doExpireLeases verb = "expire leases"
	doExpireAsks   verb = "expire asks"
	// A person's.
	doApprove verb = "approve"
	doDeny    verb = "deny"
	doCancel  verb = "cancel"
	doLook    verb = "look"
	doAudit   verb = "read the journal" // only once all else is over, since it takes several reads
)

// A move is a verb applied to one job.
type move struct {
	verb verb
	// fence names the lease that is used, or the one under which the answered ask was made.
	fence int64
	// frail is set for a claim by the one worker whose heartbeat may lapse.
	frail bool
	// call names what a write adds to the journal.
	call string
}

// An effect is what the store answered to a move.
type effect struct {
	refused bool
	fence   int64
	stop    bool
	state   jobctx.State
	// calls are those in the journal, in order, and approved are the fences of the approved asks.
	calls, approved string
}

// A modelJob is all that the protocol knows of a job.
type modelJob struct {
	state           jobctx.State
	fence           int64
	undispatched    bool
	frail, silent   bool // whether the frail worker claimed it last, and whether its heartbeat has lapsed
	stop            bool
	crashes         int
	calls, approved string
}

// protocol says what each move must answer, if the moves happened one at a time.
var protocol = porcupine.Model{
	Init: func() any { return modelJob{state: jobctx.Queued} },
	Step: func(state, input, output any) (bool, any) {
		job, m := state.(modelJob), input.(move)
		if m.verb == doOpen && !job.heldUnder(m.fence) {
			return true, job // whatever it read, it can write nothing
		}
		want := job.apply(m)
		return want == output.(effect), job
	},
}

func (j *modelJob) heldUnder(fence int64) bool { return j.state == jobctx.Running && j.fence == fence }

// allows reports whether the store must accept a move.
func (j *modelJob) allows(m move) bool {
	switch m.verb {
	case doClaim:
		return j.state == jobctx.Queued && !j.undispatched
	case doForge:
		return false
	case doWrite, doAsk, doRequeue, doEnd:
		return j.heldUnder(m.fence)
	case doApprove, doDeny:
		return j.state == jobctx.Waiting && j.fence == m.fence
	case doCancel:
		return !j.state.Ended()
	default:
		return true
	}
}

func (j *modelJob) apply(m move) effect {
	if !j.allows(m) {
		return effect{refused: true}
	}
	switch m.verb {
	case doClaim:
		j.state, j.frail = jobctx.Running, m.frail
		j.fence++
		return effect{fence: j.fence}
	case doOpen:
		return effect{calls: j.calls, approved: j.approved}
	case doWrite:
		j.calls, j.crashes = j.calls+m.call+" ", 0
		return effect{stop: j.stop}
	case doAsk:
		j.leaveLease(jobctx.Waiting)
	case doRequeue:
		j.leaveLease(jobctx.Queued)
	case doRelease:
		if j.heldUnder(m.fence) {
			j.loseLease()
		}
	case doEnd:
		j.state = jobctx.Succeeded
	case doSilence, doRenew:
		j.silent = m.verb == doSilence
	case doDispatch:
		j.undispatched = false
	case doExpireLeases:
		if j.state == jobctx.Running && j.frail && j.silent {
			j.loseLease()
		}
	case doExpireAsks:
		if j.state == jobctx.Waiting {
			j.state = jobctx.Failed
		}
	case doApprove:
		j.state, j.undispatched, j.approved = jobctx.Queued, true, fmt.Sprint(j.approved, j.fence, " ")
	case doDeny:
		j.state = jobctx.Failed
	case doCancel:
		if j.stop = true; j.state != jobctx.Running {
			j.state = jobctx.Cancelled
		}
	case doLook:
		return effect{state: j.state}
	case doAudit:
		return effect{calls: j.calls}
	case doForge:
	}
	return effect{}
}

func (j *modelJob) leaveLease(next jobctx.State) {
	j.state, j.undispatched = next, true
	if j.stop {
		j.state = jobctx.Cancelled
	}
}

func (j *modelJob) loseLease() {
	const crashLoop = 5
	if j.crashes++; j.crashes == crashLoop {
		j.leaveLease(jobctx.Failed)
		return
	}
	j.leaveLease(jobctx.Queued)
}
