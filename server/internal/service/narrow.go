package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
)

// NotSaved is what a caller is told of overrides that came with a trigger.
const NotSaved = "The overrides apply to this job alone, and were not saved."

// autonomies run from the narrowest to the widest.
var autonomies = []jobctx.Autonomy{jobctx.Confirm, jobctx.Strict, jobctx.Supervised, jobctx.Autonomous}

// narrow gives a request settings for its one job. They and the request's limit become its override layer,
// which can only narrow, so what is meant to widen is refused rather than ignored.
func (s *Service) narrow(ctx context.Context, name string, req *scheduler.Request, once routines.Settings) error {
	r, err := s.store.Routine(ctx, name)
	if err != nil {
		return err
	}
	if err := addSettings(req, once, r, s.store.Now()); err != nil || req.Node == "" {
		return err
	}
	return s.serves(ctx, req.Node, cmp.Or(r.Queue, resource.DefaultQueue))
}

// serves refuses a pin that no worker would answer: the job would wait for ever, and its routine's
// slots be skipped for it.
func (s *Service) serves(ctx context.Context, node, queue string) error {
	workers, err := s.store.Workers(ctx)
	if err == nil && !slices.Contains(resource.NodesServing(workers, queue), node) {
		return refusal.Invalidf("no live worker named %q serves the queue %q; nothing was saved or started",
			node, queue)
	}
	return err
}

// addSettings adds settings to a request for a routine, unless one of them, or the request's limit,
// is wider than the routine.
func addSettings(req *scheduler.Request, once routines.Settings, r resource.Routine, now time.Time) error {
	want, err := once.Apply(jobctx.Overrides{}, now)
	if err != nil {
		return err
	}
	current := cmp.Or(routines.Overridden(r.Approval, r.Overrides), &jobctx.Context{})
	narrows := map[string]bool{
		"autonomy": want.Autonomy != "" && !wider(want.Autonomy, current.Autonomy),
		"exec":     want.Exec == jobctx.ExecSandbox,
		"node":     want.Node != "",
		"verbose":  want.Verbose || !r.Overrides.Verbose,
	}
	for _, key := range slices.Sorted(maps.Keys(once)) {
		if !narrows[key] {
			return widening(key + "=" + once[key])
		}
	}
	if limit := req.Limit; limit != nil {
		switch {
		case limit.Exec == jobctx.ExecHost:
			return widening("the limit's exec=host")
		case wider(limit.Autonomy, current.Autonomy):
			return widening("the limit's autonomy=" + string(limit.Autonomy))
		case want.Autonomy != "":
			return refusal.Invalidf("give autonomy inside the limit, or give no limit")
		}
	}
	req.Verbose, req.Node = want.Verbose, want.Node
	if want.Autonomy != "" {
		req.Limit = &jobctx.Context{Autonomy: want.Autonomy, Tools: current.Tools, Rules: current.Rules}
	}
	if want.Exec != "" {
		req.Limit = cmp.Or(req.Limit, &jobctx.Context{})
		req.Limit.Exec = want.Exec
	}
	return nil
}

// wider reports whether an autonomy, if one is given, allows more than a routine's.
func wider(given, routine jobctx.Autonomy) bool {
	return slices.Index(autonomies, given) > slices.Index(autonomies, cmp.Or(routine, jobctx.Strict))
}

// A widening refuses an override that one job cannot have.
type widening string

func (w widening) Error() string {
	return string(w) + " does not narrow the routine, so one job cannot have it; nothing was saved or started. " +
		"Saving it needs the scope admin, or a place on the channel's allow-list"
}

func (widening) Unwrap() error { return ErrNotSaved }
