package desk

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/server/internal/reply"
)

// NotSaved is what a caller is told of overrides that came with a trigger.
const NotSaved = "The overrides apply to this job alone, and were not saved."

// autonomies run from the narrowest to the widest.
var autonomies = []jobctx.Autonomy{jobctx.Confirm, jobctx.Strict, jobctx.Supervised, jobctx.Autonomous}

// Start triggers a routine with settings for that one job. They and the request's limit become its
// override layer, which can only narrow, so what is meant to widen is refused rather than ignored.
func (d Desk) Start(ctx context.Context, name string, req scheduler.Request, once routines.Settings) (jobctx.Job, error) {
	if len(once) == 0 && req.Limit == nil {
		return d.Trigger(ctx, name, req)
	}
	r, err := d.Store.Routine(ctx, name)
	if err != nil {
		return jobctx.Job{}, err
	}
	if err := narrow(&req, once, r, d.Store.Now()); err != nil {
		return jobctx.Job{}, err
	}
	if req.Node != "" {
		if err := d.serves(ctx, req.Node, cmp.Or(r.Queue, resource.DefaultQueue)); err != nil {
			return jobctx.Job{}, err
		}
	}
	return d.Trigger(ctx, name, req)
}

// serves refuses a pin that no worker would answer: the job would wait for ever, and its routine's slots be skipped for it.
func (d Desk) serves(ctx context.Context, node, queue string) error {
	workers, err := d.Store.Workers(ctx)
	if err == nil && !slices.ContainsFunc(workers, func(w resource.Worker) bool {
		return w.Alive && !w.Foreground && w.Name == node && slices.Contains(w.Queues, queue)
	}) {
		return reply.Refuse(http.StatusUnprocessableEntity, "no live worker named %q serves the queue %q; nothing was saved or started", node, queue)
	}
	return err
}

// narrow adds settings to a request for a routine, unless one of them, or the request's limit, is wider than the routine.
func narrow(req *scheduler.Request, once routines.Settings, r resource.Routine, now time.Time) error {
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
			return widens(key + "=" + once[key])
		}
	}
	if limit := req.Limit; limit != nil {
		switch {
		case limit.Exec == jobctx.ExecHost:
			return widens("the limit's exec=host")
		case wider(limit.Autonomy, current.Autonomy):
			return widens("the limit's autonomy=" + string(limit.Autonomy))
		case want.Autonomy != "":
			return reply.Refuse(http.StatusUnprocessableEntity, "give autonomy inside the limit, or give no limit")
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

func widens(what string) error {
	p := reply.Refuse(http.StatusForbidden, "%s does not narrow the routine, so one job cannot have it; nothing was saved or started. "+
		"Saving it needs the scope admin, or a place on the channel's allow-list", what)
	p.Saved = new(false)
	return p
}
