package service

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/audit"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// A request is one operation that a caller has asked for.
type request struct {
	by Caller
	op Operation
	// target names what it acts on, as the caller did.
	target string
}

func (r request) entry() resource.AuditEntry {
	return resource.AuditEntry{By: r.by.Author(), Action: r.op.Action, Target: r.target, Allowed: true}
}

// perform runs an operation if its caller may. It is the one place where an operation is authorised and audited.
// Storage writes the entry for a change in the transaction that makes it, and a refusal is written here.
func perform[T any](ctx context.Context, s *Service, req request, run func(context.Context) (T, error)) (T, error) {
	if err := s.Authorize(ctx, req.by, req.op, req.target); err != nil {
		var none T
		return none, err
	}
	ctx = audit.With(ctx, req.entry())
	result, err := run(ctx)
	// To a limited caller, another team's record does not exist, so that refusal is a "not found".
	if errors.Is(err, refusal.ErrForbidden) || req.by.limited() && errors.Is(err, refusal.ErrNotFound) {
		s.recordRefusal(ctx, s.locate(ctx, req, audit.From(ctx).AuditEntry), err)
	}
	return result, err
}

// Authorize refuses an operation that a caller may not perform on anything, and records that.
// An adapter can call it to turn a request away before it has read the body.
func (s *Service) Authorize(ctx context.Context, by Caller, op Operation, target string) (err error) {
	switch {
	case op == SetOverrides && !by.mayPersist():
		err = by.notSaved()
	case op != SetOverrides && !by.Allows(op.Scope):
		err = by.lacks(op.Scope, op.Action)
	case op.InstallationWide && by.limited():
		err = refusal.Forbiddenf(
			"%s concerns every routine, and %q is limited to some; use a token without --routine", op.Action, by.Name)
	default:
		return nil
	}
	req := request{by, op, target}
	s.recordRefusal(ctx, s.locate(ctx, req, req.entry()), err)
	return err
}

// locate gives a refusal's entry the routine and the job that its target belongs to, whether or not the caller
// sees them. A target that is not found belongs to none.
func (s *Service) locate(ctx context.Context, req request, entry resource.AuditEntry) resource.AuditEntry {
	if entry.Routine != "" || req.target == "" {
		return entry
	}
	switch req.op.on {
	case aRoutine:
		if !strings.Contains(req.target, " ") { // apply names all of its routines
			entry.Routine = req.target
		}
	case aJob:
		job, _ := s.store.Job(ctx, jobctx.JobID(req.target))
		entry.Routine, entry.Job = job.Routine, job.ID
	case anAsk:
		ask, _ := s.store.Approval(ctx, jobctx.ApprovalID(req.target))
		entry.Routine, entry.Job = ask.Routine, ask.Job
	case aGrant:
		grant, _ := s.store.GrantWithin(ctx, req.target, nil)
		entry.Routine = grant.Routine
	}
	return entry
}

func (s *Service) recordRefusal(ctx context.Context, entry resource.AuditEntry, why error) {
	entry.Allowed, entry.Detail = false, why.Error()
	if err := s.store.Audit(context.WithoutCancel(ctx), entry); err != nil {
		s.Log.Warn("cannot record a refusal", "by", entry.By, "action", entry.Action, "error", err)
	}
}

// concerns tells the operation's entry in the audit record what its target turned out to be.
func concerns(ctx context.Context, target, routine string, job jobctx.JobID) {
	entry := audit.From(ctx)
	entry.Target, entry.Routine, entry.Job = target, routine, job
}

// change is perform for an operation with no result.
func (s *Service) change(ctx context.Context, req request, run func(context.Context) error) error {
	_, err := perform(ctx, s, req, func(ctx context.Context) (struct{}, error) { return struct{}{}, run(ctx) })
	return err
}

// onRoutine performs an operation on the routine that the request names, if the caller sees it.
func onRoutine[T any](ctx context.Context, s *Service, req request, run func(context.Context) (T, error)) (T, error) {
	return perform(ctx, s, req, func(ctx context.Context) (none T, _ error) {
		if !req.by.Sees(req.target) {
			return none, refusal.NoRoutine(req.target)
		}
		concerns(ctx, req.target, req.target, "")
		return run(ctx)
	})
}

// onJob performs an operation on the job that the request names, among those that the caller sees.
func onJob[T any](
	ctx context.Context, s *Service, req request, run func(context.Context, jobctx.Job) (T, error),
) (T, error) {
	return perform(ctx, s, req, func(ctx context.Context) (none T, _ error) {
		job, err := s.store.Job(ctx, jobctx.JobID(req.target), req.by.Routines...)
		if err != nil {
			return none, err
		}
		concerns(ctx, string(job.ID), job.Routine, job.ID)
		return run(ctx, job)
	})
}

// onAsk performs an operation on the ask that the request names, among those that the caller sees.
func (s *Service) onAsk(
	ctx context.Context, req request, run func(context.Context, jobctx.Approval) (jobctx.Approval, error),
) (jobctx.Approval, error) {
	return perform(ctx, s, req, func(ctx context.Context) (jobctx.Approval, error) {
		ask, err := s.store.Approval(ctx, jobctx.ApprovalID(req.target), req.by.Routines...)
		if err != nil {
			return ask, err
		}
		concerns(ctx, string(ask.ID), ask.Routine, ask.Job)
		return run(ctx, ask)
	})
}

// visible returns those of some records that belong to routines which a caller sees.
func visible[T any](by Caller, records []T, routine func(T) string) []T {
	return slices.DeleteFunc(records, func(record T) bool { return !by.Sees(routine(record)) })
}
