package desk

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/roster"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/server/internal/reply"
)

// NotSaved is what a caller is told of overrides that came with a trigger.
const NotSaved = "The overrides apply to this job alone, and were not saved."

// autonomies run from the narrowest to the widest.
var autonomies = []jobctx.Autonomy{jobctx.Confirm, jobctx.Strict, jobctx.Supervised, jobctx.Autonomous}

// Start triggers a routine with settings for that one job. They become its override
// layer, which can only narrow, so one that is meant to widen is refused rather than ignored.
func (d Desk) Start(ctx context.Context, name string, req scheduler.Request, once roster.Settings) (jobctx.Job, error) {
	if len(once) > 0 {
		r, err := d.Store.Routine(ctx, name)
		if err == nil {
			err = narrow(&req, once, r.Overrides, roster.Overridden(r.Approval, r.Overrides))
		}
		if err == nil && req.Node != "" {
			err = d.serves(ctx, req.Node, cmp.Or(r.Queue, storage.DefaultQueue))
		}
		if err != nil {
			return jobctx.Job{}, err
		}
	}
	return d.Trigger(ctx, name, req)
}

// serves refuses a pin that no worker would answer: the job would wait for ever, and its routine's slots be skipped for it.
func (d Desk) serves(ctx context.Context, node, queue string) error {
	workers, err := d.Store.Workers(ctx)
	if err == nil && !slices.ContainsFunc(workers, func(w storage.Worker) bool {
		return w.Alive && !w.Foreground && w.Name == node && slices.Contains(w.Queues, queue)
	}) {
		return reply.Refuse(http.StatusUnprocessableEntity, "no live worker named %q serves the queue %q; nothing was saved or started", node, queue)
	}
	return err
}

func narrow(req *scheduler.Request, once roster.Settings, stored jobctx.Overrides, approval *jobctx.Context) error {
	want, err := once.Apply(jobctx.Overrides{}, time.Now())
	if err != nil {
		return err
	}
	current := *cmp.Or(approval, &jobctx.Context{})
	given := func(key string) bool { _, ok := once[key]; return ok }
	for key, refused := range map[string]bool{
		"autonomy": want.Autonomy == "" || slices.Index(autonomies, want.Autonomy) > slices.Index(autonomies, cmp.Or(current.Autonomy, jobctx.Strict)),
		"exec":     want.Exec != jobctx.ExecSandbox,
		"node":     want.Node == "",
		"verbose":  !want.Verbose && stored.Verbose,
		"elevated": true,
	} {
		if given(key) && refused {
			p := reply.Refuse(http.StatusForbidden, "%s=%s does not narrow the routine, so one job cannot have it; nothing was saved or started. "+
				"Saving it needs the scope admin, or a place on the channel's allow-list", key, once[key])
			p.Saved = new(false)
			return p
		}
	}
	req.Verbose, req.Node = want.Verbose, want.Node
	if want.Autonomy != "" {
		if req.Limit != nil {
			return reply.Refuse(http.StatusUnprocessableEntity, "give autonomy inside the limit, or give no limit")
		}
		req.Limit = &jobctx.Context{Autonomy: want.Autonomy, Tools: current.Tools, Rules: current.Rules}
	}
	if want.Exec != "" {
		req.Limit = cmp.Or(req.Limit, &jobctx.Context{})
		req.Limit.Exec = want.Exec
	}
	return nil
}

// Pairs reads words of the form KEY=VALUE.
func Pairs(words []string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, word := range words {
		key, value, ok := strings.Cut(word, "=")
		if !ok || key == "" {
			return nil, reply.Refuse(http.StatusUnprocessableEntity, "%.80q is not of the form KEY=VALUE", word)
		}
		pairs[key] = value
	}
	return pairs, nil
}
