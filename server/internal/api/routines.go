package api

import (
	"cmp"
	"context"
	"net/http"
	"path/filepath"
	"reflect"
	"time"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/service"
)

func (a *API) routineRoutes() {
	s := a.service
	handle(a, service.ReadRoutines, "list-routines", "GET /routines", "List the routines", a.routines)
	handle(a, service.ReadRoutines, "get-routine", "GET /routines/{name}", "Show a routine", byName(s.Routine))
	handle(a, service.Apply, "apply-routine", "PUT /routines/{name}", "Store a routine from its YAML or JSON",
		a.applyFile, option{body: rawBody})
	handleList(a, service.Apply, "apply-routines", "POST /routines", "Store routines that have been read, all or none",
		byBody(s.Apply), option{body: routinesBody})
	handleRaw(a, service.Delete, "delete-routine", "DELETE /routines/{name}", "Remove a routine and its grants",
		removing(s.Delete))
	handle(a, service.Pause, "pause-routine", "POST /routines/{name}/pause", "Stop its schedule and webhook",
		byName(s.Pause))
	handle(a, service.Resume, "resume-routine", "POST /routines/{name}/resume", "Undo a pause or a revocation",
		byName(s.Resume))
	handle(a, service.Revoke, "revoke-routine", "POST /routines/{name}/revoke", "Pause it and stop its jobs",
		func(ctx context.Context, by service.Caller, in *named) (revocation, error) {
			stopped, err := s.Revoke(ctx, by, in.Name)
			return revocation{stopped}, err
		})
	handleList(a, service.ReadRoutines, "list-changes", "GET /routines/{name}/changes", "List its last 100 changes",
		byName(s.Changes))
	handleList(a, service.ReadRoutines, "list-slots", "GET /routines/{name}/next", "List its coming times", a.upcoming)
	handleList(a, service.ReadState, "list-state", "GET /routines/{name}/state", "List what its jobs have remembered",
		byName(s.State))
	handleRaw(a, service.Forget, "forget", "DELETE /routines/{name}/state/{key}", "Drop a remembered value",
		func(ctx context.Context, by service.Caller, in *stateKey) (*nothing, error) {
			return nil, s.Forget(ctx, by, in.Name, in.Key)
		})
	handle(a, service.Learn, "learn", "GET /routines/{name}/learn", "Give the smallest context for its calls",
		byName(s.Learn))
	handle(a, service.Check, "check", "POST /check", "Decide a routine's steps under the server's policy",
		byBody(s.Check))
	handle(a, service.Explain, "explain", "POST /explain", "Decide one call under the server's policy",
		byBody(s.Explain))
	handle(a, service.Replay, "replay", "POST /replay", "Decide recorded calls again, after a change", byBody(s.Replay))
	listing(a, service.ReadRoutines, "list-files", "GET /files", "List routines' files that are not applied",
		s.FileProblems, func(p resource.FileProblem) string { return p.Path })
}

type stateKey struct {
	Name string `path:"name"`
	Key  string `path:"key"`
}

type routinesRequest struct {
	WholePaging
	Name   string `query:"name"`
	Newest bool   `query:"newest" doc:"Add the newest job of each routine that has no result yet."`
}

func (a *API) routines(
	ctx context.Context, by service.Caller, in *routinesRequest,
) (Page[resource.Routine], error) {
	list, err := a.service.Routines(ctx, by, resource.RoutineFilter{Name: in.Name, Newest: in.Newest})
	if err != nil {
		return Page[resource.Routine]{}, err
	}
	return pageOf("list-routines", in.WholePaging, list, func(r resource.Routine) string { return r.Name })
}

type revocation struct {
	Stopped int `json:"stopped" doc:"How many live jobs were stopped."`
}

type applyRequest struct {
	Name    string `path:"name"`
	Dir     string `query:"dir" doc:"The folder that relative paths start at."`
	RawBody []byte `contentType:"application/yaml"`
}

func (a *API) applyFile(ctx context.Context, by service.Caller, in *applyRequest) (resource.Routine, error) {
	r, err := a.parse(in.RawBody, in.Dir, in.Name)
	if err != nil {
		return resource.Routine{}, err
	}
	if r.Name != in.Name {
		return resource.Routine{}, refusal.Invalidf("the path names the routine %q, and the body %q", in.Name, r.Name)
	}
	stored, err := a.service.Apply(ctx, by, []jobctx.Routine{r})
	if len(stored) == 0 {
		return resource.Routine{}, cmp.Or(err, refusal.Conflictf("the routine was deleted as soon as it was stored"))
	}
	return stored[0], err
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
		return r, reply.Refuse(http.StatusUnprocessableEntity,
			"relative paths need a folder to start at: give an absolute one as ?dir=")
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

func (a *API) upcoming(ctx context.Context, by service.Caller, in *slotsRequest) (slots []slot, _ error) {
	r, err := a.service.Routine(ctx, by, in.Name)
	if err != nil {
		return nil, err
	}
	times, err := routines.Upcoming(r.Routine, a.service.Now(), in.Count)
	for _, at := range times {
		slots = append(slots, slot{at})
	}
	return slots, err
}
