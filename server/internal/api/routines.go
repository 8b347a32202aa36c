package api

import (
	"cmp"
	"context"
	"net/http"
	"path/filepath"
	"reflect"
	"time"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/review"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/reply"
)

type named struct {
	Name string `path:"name"`
}

func (a *API) routineRoutes() {
	d := a.desk
	listing(a, route{id: "list-routines", pattern: "GET /routines", scope: resource.ScopeRead, summary: "List the routines"},
		func(ctx context.Context) ([]resource.Routine, error) { return d.Store.Routines(ctx) }, func(r resource.Routine) string { return r.Name })
	handle(a, route{id: "get-routine", pattern: "GET /routines/{name}", scope: resource.ScopeRead, summary: "Show a routine"},
		func(ctx context.Context, _ routines.Caller, in *named) (*answer[resource.Routine], error) {
			return ok(d.Shown(ctx, in.Name))
		})
	handle(a, route{id: "apply-routine", pattern: "PUT /routines/{name}", scope: resource.ScopeAdmin, file: true, summary: "Store a routine from its YAML or JSON"}, a.apply)
	handle(a, route{id: "delete-routine", pattern: "DELETE /routines/{name}", scope: resource.ScopeAdmin, summary: "Remove a routine and its grants"},
		func(ctx context.Context, by routines.Caller, in *named) (*nothing, error) {
			return nil, d.Delete(ctx, in.Name, by.Name)
		})
	handle(a, route{id: "pause-routine", pattern: "POST /routines/{name}/pause", scope: resource.ScopeWrite, summary: "Stop a routine's schedule and webhook"},
		a.changing(func(ctx context.Context, by routines.Caller, name string) error { return d.Pause(ctx, name, by.Name) }))
	handle(a, route{id: "resume-routine", pattern: "POST /routines/{name}/resume", scope: resource.ScopeWrite, summary: "Undo a pause, or with admin a revocation"},
		a.changing(d.Unpause))
	handle(a, route{id: "revoke-routine", pattern: "POST /routines/{name}/revoke", scope: resource.ScopeAdmin, summary: "Pause a routine, drop its grants and stop its jobs"},
		func(ctx context.Context, by routines.Caller, in *named) (*answer[revocation], error) {
			stopped, err := d.Revoke(ctx, in.Name, by.Name)
			return ok(revocation{stopped}, err)
		})
	handle(a, route{id: "list-changes", pattern: "GET /routines/{name}/changes", scope: resource.ScopeRead, summary: "List a routine's last hundred changes"},
		func(ctx context.Context, _ routines.Caller, in *named) (*answer[page[resource.Change]], error) {
			changes, err := d.Store.Changes(ctx, in.Name)
			return ok(whole(changes), err)
		})
	handle(a, route{id: "list-slots", pattern: "GET /routines/{name}/next", scope: resource.ScopeRead, summary: "List a routine's coming fire times"}, a.upcoming)
	handle(a, route{id: "learn", pattern: "GET /routines/{name}/learn", scope: resource.ScopeRead, summary: "Give the smallest context that covers a routine's recorded calls"},
		func(ctx context.Context, _ routines.Caller, in *named) (*answer[review.Lesson], error) {
			return ok(review.Learn(ctx, d.Store, in.Name))
		})
}

type revocation struct {
	Stopped int `json:"stopped" doc:"How many live jobs were stopped."`
}

// changing returns a handler that changes a routine, and shows it as it then is.
func (a *API) changing(change func(context.Context, routines.Caller, string) error) func(context.Context, routines.Caller, *named) (*answer[resource.Routine], error) {
	return func(ctx context.Context, by routines.Caller, in *named) (*answer[resource.Routine], error) {
		if err := change(ctx, by, in.Name); err != nil {
			return nil, err
		}
		return ok(a.desk.Shown(ctx, in.Name))
	}
}

type applyRequest struct {
	Name    string `path:"name"`
	Dir     string `query:"dir" doc:"The folder that relative paths start at."`
	RawBody []byte `contentType:"application/yaml"`
}

func (a *API) apply(ctx context.Context, by routines.Caller, in *applyRequest) (*answer[resource.Routine], error) {
	r, err := a.parse(in.RawBody, in.Dir, in.Name)
	if err == nil && r.Name != in.Name {
		err = reply.Refuse(http.StatusUnprocessableEntity, "the path names the routine %q, and the body %q", in.Name, r.Name)
	}
	if err == nil {
		err = a.desk.Apply(ctx, by.Name, r)
	}
	if err != nil {
		return nil, err
	}
	return ok(a.desk.Shown(ctx, r.Name))
}

// parse reads a routine that has no file. Without a folder, one whose meaning would depend on it is refused.
func (a *API) parse(text []byte, dir, name string) (jobctx.Routine, error) {
	read := func(dir string) (jobctx.Routine, error) {
		r, err := config.ParseRoutine(text, filepath.Join(dir, name+".yaml"), a.tools)
		r.File = ""
		return r, err
	}
	r, err := read(cmp.Or(dir, "/"))
	if err != nil || filepath.IsAbs(dir) {
		return r, err
	}
	if elsewhere, _ := read("/elsewhere"); dir != "" || !reflect.DeepEqual(r, elsewhere) {
		return r, reply.Refuse(http.StatusUnprocessableEntity, "relative paths need a folder to start at: give an absolute one as ?dir=")
	}
	return r, nil
}

type slotsRequest struct {
	Name  string `path:"name"`
	Count int    `query:"count" default:"5" minimum:"1" maximum:"1000"`
}

type slot struct {
	At time.Time `json:"at"`
}

func (a *API) upcoming(ctx context.Context, _ routines.Caller, in *slotsRequest) (*answer[page[slot]], error) {
	r, err := a.desk.Shown(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	times, err := routines.Upcoming(r.Routine, a.desk.Store.Now(), in.Count)
	slots := make([]slot, len(times))
	for i, t := range times {
		slots[i].At = t
	}
	return ok(page[slot]{Items: slots}, err)
}
