package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/jobctx"
)

type session struct {
	*authority
	*progress
	masker *mask.Masker
	halted execution.Halt
}

// progress is what a job's session shares with those of its items.
type progress struct {
	claim execution.Claim

	mu         sync.Mutex // also for each session's halt, since a tool may have goroutines of its own
	journal    journalIndex
	settled    bool // the workspace exists
	hasProgram bool // a program keeps its session on this machine
}

// forItem returns a session for one item of a step, which can run beside others and halts alone.
func (s *session) forItem() *session {
	return &session{authority: new(*s.authority), progress: s.progress, masker: s.masker}
}

// Start records a job_start and returns the job's session.
func (h *host) Start(ctx context.Context, claim execution.Claim) (execution.Session, error) {
	secrets, err := claim.Secrets.SecretValues(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{progress: &progress{claim: claim}, masker: h.maskerFor(secrets)}
	job := &s.claim.Job
	s.authority = h.authority(ctx, job)
	if s.unlisted != nil { // a call of one would be denied for good
		return nil, s.unlisted
	}
	s.journal.Untrusted = job.Plan.Untrusted
	for i := range claim.Events {
		s.journal.add(&claim.Events[i])
	}
	start := jobctx.Event{
		Type: jobctx.JobStart, Worker: job.Worker, Workspace: s.workspace, Overrides: job.Plan.Overrides,
	}
	s.describe(&start, claim.Now())
	claim.Journal.Record(start, nil)
	return s, nil
}

// Check returns a Halt if a step that has yet to run is sure not to work on this worker.
func (s *session) Check() error {
	if dir := s.job.Plan.Workspace; dir != "" {
		if !fspath.IsDir(s.workspace) {
			detail := fmt.Sprintf("the workspace %s is not a folder on worker %s; create it, or change `workspace`",
				dir, s.job.Worker)
			return s.halt(execution.Fail(jobctx.ReasonWorkspaceLost, detail))
		}
	}
	if s.claim.InFinally { // each of its steps gets its chance
		return nil
	}
	for i := range s.job.Plan.AllSteps() {
		status := s.journal.Call(jobctx.StepPosition(i)).Status
		if status == jobctx.StatusSkipped || status == jobctx.StatusSucceeded {
			continue
		}
		if err := s.check(i); err != nil {
			return s.halt(execution.Fail(reasonOf(err), fmt.Sprintf("step %d: %v", i+1, err)))
		}
	}
	return nil
}

func reasonOf(err error) jobctx.Reason {
	if f, ok := errors.AsType[*Failure](err); ok && f.Reason != "" {
		return f.Reason
	}
	return jobctx.ReasonToolError
}

// Portable reports whether the job could resume on another machine.
func (s *session) Portable() bool {
	return s.job.Plan.Portable || s.job.Plan.Workspace == "" && !s.hasProgram && emptyDir(s.workspace)
}

// Close removes a scratch folder that the job left empty.
func (s *session) Close() {
	if s.settled && s.job.Plan.Workspace == "" {
		_ = os.Remove(s.workspace) // it fails if there are files, as it should
	}
}

func emptyDir(path string) bool {
	dir, err := os.Open(path)
	if err != nil {
		return errors.Is(err, os.ErrNotExist)
	}
	defer func() { _ = dir.Close() }()
	_, err = dir.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// settle makes the scratch folder, which a job that needs none never gets.
func (s *session) settle() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.settled {
		return nil
	}
	s.settled = true
	now := time.Now()
	_ = os.Chtimes(s.cacheHome(), now, now) // its time keeps it from being pruned; it may not exist yet
	if s.job.Plan.Workspace != "" {
		return nil
	}
	return os.MkdirAll(s.workspace, 0o700)
}

func (s *session) record(e jobctx.Event) { s.recordMasked(e, nil) }

// recordMasked keeps what masking removed from an event, for replay alone.
func (s *session) recordMasked(e jobctx.Event, private []byte) {
	s.recordWith(execution.Entry{Event: e, Private: private}, execution.Effect{})
}

func (s *session) recordWith(e execution.Entry, effect execution.Effect) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.journal.add(&e)
	effect.Untrusted = s.journal.Untrusted
	s.claim.Journal.RecordWith(e, effect)
}

// halt keeps the first halt, so that a tool cannot carry on by ignoring it.
func (s *session) halt(h execution.Halt) execution.Halt {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.halted == nil {
		s.halted = h
	}
	return s.halted
}

// proceed returns nil if new work may start.
func (s *session) proceed(ctx context.Context) error {
	if why := s.claim.Lease.Draining(); why != "" {
		return s.halt(&execution.Suspend{Reason: why})
	}
	return s.stopped(ctx)
}

// stopped returns the job's halt, if it has one, or else the cause of ctx's end.
func (s *session) stopped(ctx context.Context) error {
	h, _ := errors.AsType[execution.Halt](context.Cause(ctx))
	h = s.halt(h)
	if h != nil {
		return h
	}
	return context.Cause(ctx)
}

// flush makes the journal durable. Nothing goes on unless that works.
func (s *session) flush(ctx context.Context) error {
	stop, err := s.claim.Journal.Flush(ctx)
	switch {
	case err != nil:
		return s.cutOff(ctx, err)
	case stop != "":
		return s.halt(&execution.Ending{State: jobctx.Cancelled, Reason: stop})
	}
	return nil
}

// cutOff halts a job whose database has failed it. It carries on from its journal under another lease.
func (s *session) cutOff(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return s.stopped(ctx)
	}
	return s.halt(&execution.Suspend{Reason: jobctx.ReasonLeaseLost, Detail: err.Error()})
}
