// Package api serves the JSON API and its OpenAPI document.
// Each route is a thin adapter over one method of the service.
package api

import (
	"context"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/service"
	"github.com/remit-run/remit/tools"
)

// Prefix starts the path of every route.
const Prefix = "/api/v1"

// An API is an http.Handler for the paths under Prefix.
type API struct {
	service *service.Service
	tools   []tools.Info
	routes  []registration
	mux     *http.ServeMux
	// local is the caller of every request, for a client in this process. It is nil on a server.
	local   *service.Caller
	closing context.Context
	streams chan struct{} // a place for each open stream
}

// A registration adds one route to a huma API.
type registration struct {
	pattern  string
	register func(huma.API)
}

func newAPI(closing context.Context, svc *service.Service, known []tools.Info) *API {
	a := &API{service: svc, tools: known, mux: http.NewServeMux(), closing: closing}
	a.streams = make(chan struct{}, maxStreams)
	a.routineRoutes()
	a.overrideRoutes()
	a.triggerRoutes()
	a.jobRoutes()
	a.eventRoutes()
	a.approvalRoutes()
	a.installationRoutes()
	a.toolRoutes()
	a.auditRoutes()
	return a
}

func newHuma(mux *http.ServeMux, base string) huma.API {
	cfg := huma.DefaultConfig("Remit", "1")
	// The documentation page would load from a CDN, and the hook would add $schema to every object.
	cfg.DocsPath, cfg.SchemasPath, cfg.CreateHooks = "", "", nil
	cfg.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	cfg.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[jobctx.Where](), reflect.TypeFor[map[string]string]())
	cfg.RejectUnknownQueryParameters = true
	cfg.Transformers = []huma.Transformer{boundErrors}
	cfg.Servers = []*huma.Server{{URL: base + Prefix}}
	cfg.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	return humago.NewWithPrefix(mux, Prefix, cfg)
}

// schemaName tells a routine as its file gives it from a stored one, whose Go types share a name.
func schemaName(t reflect.Type, hint string) string {
	if t == reflect.TypeFor[jobctx.Routine]() || t == reflect.TypeFor[*jobctx.Routine]() {
		return "RoutineSpec"
	}
	return huma.DefaultSchemaNamer(t, hint)
}

// New returns the API of a server whose public URL has the path base. Requests that wait end with closing.
func New(closing context.Context, svc *service.Service, known []tools.Info, base string) *API {
	a := newAPI(closing, svc, known)
	all := newHuma(a.mux, base)
	for _, r := range a.routes {
		r.register(all)
	}
	return a
}

// Local returns the API for a command in this process, which needs no token and has no limits.
// A command uses only a route or two, so each is set up when it is first used.
func Local(svc *service.Service, by service.Caller) *API {
	a := newAPI(context.Background(), svc, nil)
	a.local = &by
	for _, r := range a.routes {
		lazy := sync.OnceValue(func() http.Handler {
			mux := http.NewServeMux()
			r.register(newHuma(mux, ""))
			return mux
		})
		a.mux.HandleFunc(r.pattern, func(w http.ResponseWriter, r *http.Request) { lazy().ServeHTTP(w, r) })
	}
	return a
}

// ServeHTTP refuses an unknown path or method as JSON too, which the mux would do as text.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(resource.LevelHeader, strconv.Itoa(resource.Level))
	if _, pattern := a.mux.Handler(r); pattern != "" {
		a.mux.ServeHTTP(w, r)
		return
	}
	methods := []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}
	methods = slices.DeleteFunc(methods, func(method string) bool {
		_, pattern := a.mux.Handler(&http.Request{Method: method, URL: r.URL})
		return pattern == ""
	})
	if len(methods) == 0 {
		reply.Refuse(http.StatusNotFound, "there is no such route; %s/openapi.json lists them", Prefix).Write(w, r)
		return
	}
	w.Header().Set("Allow", strings.Join(methods, ", "))
	reply.Refuse(http.StatusMethodNotAllowed, "this route takes %s", strings.Join(methods, " or ")).Write(w, r)
}
