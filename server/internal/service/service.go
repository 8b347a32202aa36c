// Package service has every operation on an installation, once. Commands, the API, the pages, webhooks and Slack
// parse their input, call one method here, and render its result. Each method takes a Caller, and goes through perform.
package service

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/tools"
)

// Options are what a service knows besides its database.
type Options struct {
	// Policy returns the policy that checks are decided under. Nil means that there is none.
	Policy func() tools.Policy
	// Secrets stand in for stored ones of the same name, in checking webhooks.
	Secrets map[string]string
	Log     *slog.Logger
}

// A Service is safe for concurrent use.
type Service struct {
	Options
	store     *storage.Store
	scheduler *scheduler.Scheduler
	writable  writeProbe
}

// New returns the service of a store and its scheduler.
func New(st *storage.Store, sched *scheduler.Scheduler, opts Options) *Service {
	return &Service{Options: opts, store: st, scheduler: sched}
}

// Now returns the time on the store's clock.
func (s *Service) Now() time.Time { return s.store.Now() }

// Installation returns the id of the database.
func (s *Service) Installation() string { return s.store.Location().Installation }

// A request is one operation that a caller has asked for.
type request struct {
	by Caller
	op Operation
	// target names what it acts on, as the caller did.
	target string
}

// perform runs an operation if its caller may. It is the one place where that is decided.
func perform[T any](ctx context.Context, s *Service, req request, run func(context.Context) (T, error)) (T, error) {
	if err := s.Authorize(ctx, req.by, req.op, req.target); err != nil {
		var none T
		return none, err
	}
	return run(ctx)
}

// Authorize refuses an operation that a caller may not perform on anything.
// An adapter can call it to turn a request away before it has read the body.
func (s *Service) Authorize(_ context.Context, by Caller, op Operation, _ string) error {
	switch {
	case op == SetOverrides && !by.mayPersist():
		return by.notSaved()
	case op != SetOverrides && !by.Allows(op.Scope):
		return by.lacks(op.Scope, op.Action)
	}
	return nil
}

// change is perform for an operation with no result.
func (s *Service) change(ctx context.Context, req request, run func(context.Context) error) error {
	_, err := perform(ctx, s, req, func(ctx context.Context) (struct{}, error) { return struct{}{}, run(ctx) })
	return err
}

// onRoutine performs an operation on the routine that the request names.
func onRoutine[T any](ctx context.Context, s *Service, req request, run func(context.Context) (T, error)) (T, error) {
	return perform(ctx, s, req, run)
}

// onJob performs an operation on the job whose id is, starts with or ends with the request's target.
func onJob[T any](
	ctx context.Context, s *Service, req request, run func(context.Context, jobctx.Job) (T, error),
) (T, error) {
	return perform(ctx, s, req, func(ctx context.Context) (none T, _ error) {
		job, err := s.store.Job(ctx, jobctx.JobID(req.target))
		if err != nil {
			return none, err
		}
		return run(ctx, job)
	})
}

func invalid(format string, args ...any) error { return refusal.Invalid(fmt.Sprintf(format, args...)) }
