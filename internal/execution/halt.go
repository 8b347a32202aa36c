package execution

import (
	"cmp"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// A Halt stops a job's present run. It is a *Suspend or an *Ending.
// Once a call has returned one, so does every later call.
type Halt interface {
	error
	// Why returns the reason that the journal records. A job that waits for a person has none.
	Why() jobctx.Reason
}

// A Suspend gives up a job's slot. The job resumes from its journal once what it waits for has happened.
// With nothing to wait for, it is queued again at once.
type Suspend struct {
	// Ask, if set, waits for a person's answer.
	Ask *jobctx.Approval
	// Delay waits for a time.
	Delay time.Duration
	// Start are children to store, of which Parallel may be under way at once; zero means all.
	// With ReasonChildren the job waits until all its children have ended.
	Start    []*NewChild
	Parallel int

	Reason jobctx.Reason
	Detail string
}

// Why implements Halt.
func (s *Suspend) Why() jobctx.Reason { return s.Reason }

// State returns what the job becomes meanwhile.
func (s *Suspend) State() jobctx.State {
	if s.Ask != nil || s.Reason == jobctx.ReasonWait || s.Reason == jobctx.ReasonChildren {
		return jobctx.Waiting
	}
	return jobctx.Queued
}

func (s *Suspend) Error() string {
	if s.Ask != nil {
		return "the job waits for a person"
	}
	return cmp.Or(s.Detail, string(s.Reason))
}

// An Ending ends a job before its steps are done.
type Ending struct {
	// State is Failed or Cancelled, except in what Session.StepsEnding returns.
	State  jobctx.State
	Reason jobctx.Reason
	Detail string
}

// Fail returns the ending of a job that has failed.
func Fail(reason jobctx.Reason, detail string) *Ending {
	return &Ending{State: jobctx.Failed, Reason: reason, Detail: detail}
}

// Why implements Halt.
func (e *Ending) Why() jobctx.Reason { return e.Reason }

func (e *Ending) Error() string { return cmp.Or(e.Detail, string(e.Reason)) }
