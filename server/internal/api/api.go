// Package api serves the JSON API and its OpenAPI document.
package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/roster"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/server/internal/desk"
	"github.com/remit-run/remit/server/internal/reply"
)

// Prefix starts the path of every route.
const Prefix = "/api/v1"

// An API is an http.Handler for the paths under Prefix.
type API struct {
	desk    desk.Desk
	tools   []config.ToolInfo
	mux     *http.ServeMux
	huma    huma.API
	closing <-chan struct{}
	streams chan struct{} // a place for each open stream
}

// New returns the API of a server whose public URL has the path base. Streams end when closing closes.
func New(d desk.Desk, tools []config.ToolInfo, base string, closing <-chan struct{}) *API {
	a := &API{desk: d, tools: tools, mux: http.NewServeMux(), closing: closing, streams: make(chan struct{}, maxStreams)}
	cfg := huma.DefaultConfig("Remit", "1")
	// The documentation page would load from a CDN, and the hook would add $schema to every object.
	cfg.DocsPath, cfg.SchemasPath, cfg.CreateHooks = "", "", nil
	cfg.RejectUnknownQueryParameters = true
	cfg.Servers = []*huma.Server{{URL: base + Prefix}}
	cfg.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	a.huma = humago.NewWithPrefix(a.mux, Prefix, cfg)
	a.routineRoutes()
	a.jobRoutes()
	a.eventRoutes()
	a.approvalRoutes()
	a.tokenRoutes()
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, pattern := a.mux.Handler(r); pattern != "" {
		a.mux.ServeHTTP(w, r)
		return
	}
	methods := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}, func(method string) bool {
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

// A route is one operation, and who may use it.
type route struct {
	id      string
	pattern string // "METHOD /path"
	scope   storage.Scope
	summary string
	// persists leaves the refusal of a lesser token to the scheduler's rule for overrides.
	persists bool
	batch    bool
	// media is the type of an answer that is not JSON.
	media string
}

type passKey struct{}

// handle registers a route. Its handler runs only after the token, the scope and the body's size have been checked.
func handle[In, Out any](a *API, rt route, run func(context.Context, roster.Caller, *In) (*Out, error)) {
	method, path, _ := strings.Cut(rt.pattern, " ")
	op := huma.Operation{
		OperationID: rt.id, Method: method, Path: path, Summary: rt.summary, Tags: []string{strings.Split(path, "/")[1]},
		Security:     []map[string][]string{{"token": {string(rt.scope)}}},
		MaxBodyBytes: -1, Middlewares: huma.Middlewares{a.guard(rt)},
	}
	if rt.media != "" {
		op.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{rt.media: {}}}}
	}
	huma.Register(a.huma, op, func(ctx context.Context, in *In) (*Out, error) {
		pass, _ := ctx.Value(passKey{}).(storage.Pass)
		out, err := run(ctx, roster.Caller{Name: "token " + pass.Name, Pass: pass}, in)
		if err != nil {
			return nil, reply.Explain(a.desk.Log, err)
		}
		return out, nil
	})
}

func (a *API) guard(rt route) func(huma.Context, func(huma.Context)) {
	limit := reply.Usual
	if rt.batch {
		limit = reply.Batch
	}
	return func(ctx huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(ctx)
		pass, err := a.desk.Bearer(w, r)
		if err == nil && !rt.persists {
			err = desk.Need(pass, rt.scope, rt.pattern)
		}
		var body []byte
		if err == nil {
			body, err = limit.Read(w, r)
		}
		if err != nil {
			reply.Explain(a.desk.Log, err).Write(w, r)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.Header.Set("Content-Type", "application/json") // whatever `curl -d` calls it
		next(huma.WithValue(ctx, passKey{}, pass))
	}
}

// An answer is a JSON body.
type answer[T any] struct{ Body T }

func ok[T any](body T, err error) (*answer[T], error) { return &answer[T]{body}, err }

type nothing struct{}

// Paging is the query of a listing. It is exported because huma fills in no other embedded struct.
type Paging struct {
	Limit  int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
	Cursor string `query:"cursor" doc:"The next of the page before."`
}

type page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty" doc:"The cursor of the next page, if there is one."`
}

// cut makes a page of items that start at the cursor, and may run past the limit.
func cut[T any](items []T, limit int, key func(T) string) page[T] {
	if len(items) > limit {
		return page[T]{items[:limit], key(items[limit-1])}
	}
	return page[T]{Items: append([]T{}, items...)}
}

// listing registers a route for a list that the store reads whole, in the order of a unique key.
func listing[T any](a *API, rt route, list func(context.Context) ([]T, error), key func(T) string) {
	handle(a, rt, func(ctx context.Context, _ roster.Caller, in *Paging) (*answer[page[T]], error) {
		items, err := list(ctx)
		items = slices.DeleteFunc(items, func(item T) bool { return key(item) <= in.Cursor })
		slices.SortFunc(items, func(x, y T) int { return strings.Compare(key(x), key(y)) })
		return ok(cut(items, in.Limit, key), err)
	})
}
