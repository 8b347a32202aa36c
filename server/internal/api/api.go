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

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/server/internal/desk"
	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/tools"
)

// Prefix starts the path of every route.
const Prefix = "/api/v1"

// An API is an http.Handler for the paths under Prefix.
type API struct {
	desk    desk.Desk
	tools   []tools.Info
	mux     *http.ServeMux
	huma    huma.API
	closing <-chan struct{}
	streams chan struct{} // a place for each open stream
}

// New returns the API of a server whose public URL has the path base. Streams end when closing closes.
func New(d desk.Desk, known []tools.Info, base string, closing <-chan struct{}) *API {
	a := &API{desk: d, tools: known, mux: http.NewServeMux(), closing: closing, streams: make(chan struct{}, maxStreams)}
	cfg := huma.DefaultConfig("Remit", "1")
	// The documentation page would load from a CDN, and the hook would add $schema to every object.
	cfg.DocsPath, cfg.SchemasPath, cfg.CreateHooks = "", "", nil
	cfg.RejectUnknownQueryParameters = true
	cfg.Transformers = []huma.Transformer{boundErrors}
	cfg.Servers = []*huma.Server{{URL: base + Prefix}}
	cfg.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	a.huma = humago.NewWithPrefix(a.mux, Prefix, cfg)
	a.routineRoutes()
	a.overrideRoutes()
	a.jobRoutes()
	a.eventRoutes()
	a.approvalRoutes()
	a.tokenRoutes()
	return a
}

// ServeHTTP refuses an unknown path or method as JSON too, which the mux would do as text.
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
	scope   resource.Scope
	summary string
	// persists is set if it saves overrides, so that a refusal says that none were saved.
	persists bool
	// batch gives it the larger limit for its body.
	batch bool
	// file is set if its body is a routine's file, which is bounded as it is read.
	file bool
	// media is the type of an answer that is not JSON.
	media string
}

type passKey struct{}

// handle registers a route. Its handler runs only after the token, the scope and the body's size have been checked.
func handle[In, Out any](a *API, rt route, run func(context.Context, routines.Caller, *In) (*Out, error)) {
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
		pass, _ := ctx.Value(passKey{}).(resource.Credential)
		out, err := run(ctx, routines.Caller{Name: "token " + pass.Name, Pass: pass}, in)
		if err != nil {
			return nil, reply.Explain(a.desk.Log, err)
		}
		return out, nil
	})
}

// guard is the middleware that keeps from huma whatever admit refuses.
func (a *API) guard(rt route) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(ctx)
		pass, err := a.admit(w, r, rt)
		if err != nil {
			reply.Explain(a.desk.Log, err).Write(w, r)
			return
		}
		next(huma.WithValue(ctx, passKey{}, pass))
	}
}

// admit checks the token and its scope before anything else of a request, and then reads its body.
func (a *API) admit(w http.ResponseWriter, r *http.Request, rt route) (resource.Credential, error) {
	pass, err := a.desk.Bearer(w, r)
	if err != nil {
		return pass, err
	}
	if rt.persists {
		err = routines.Caller{Pass: pass}.MayPersist()
	} else {
		err = desk.Need(pass, rt.scope, rt.pattern)
	}
	if err != nil {
		return pass, err
	}
	if _, err := reply.Query(r); err != nil {
		return pass, err
	}
	for _, name := range []string{"Idempotency-Key", "Last-Event-ID"} {
		if n := len(r.Header.Values(name)); n > 1 {
			return pass, reply.Refuse(http.StatusUnprocessableEntity, "the header %s is given %d times; give it once", name, n)
		}
	}
	limit := reply.Usual
	if rt.batch {
		limit = reply.Batch
	}
	body, err := limit.Read(w, r)
	if err == nil && !rt.file {
		err = reply.Shape{TextOnly: rt.batch}.Check(body)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.Header.Set("Content-Type", "application/json") // whatever `curl -d` calls it
	return pass, err
}

// An answer is a JSON body.
type answer[T any] struct{ Body T }

// ok gives the results of a call as those of a handler.
func ok[T any](body T, err error) (*answer[T], error) { return &answer[T]{body}, err }

// nothing is the answer 204.
type nothing struct{}
