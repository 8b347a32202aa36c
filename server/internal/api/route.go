package api

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/service"
)

// A bodyKind says how a request's body is bounded. The zero value is for ordinary JSON.
type bodyKind int

const (
	jsonBody     bodyKind = iota
	inputsBody            // a long list of objects of text
	routinesBody          // a long list of routines, or a tool's archive
	rawBody               // a routine's file, which is bounded as it is read
)

// An option is what sets a route apart from most.
type option struct {
	body bodyKind
	// media is the type of an answer that is not JSON.
	media string
}

type callerKey struct{}

// A handler takes a request's parameters and body as In. It runs only after the token, the scope and the body's size
// have been checked.
type handler[In, Out any] = func(context.Context, service.Caller, *In) (Out, error)

// handle adds the route of an operation that answers with JSON. Its pattern is "METHOD /path".
// Its id and summary are for the OpenAPI document.
func handle[In, Out any](
	a *API, op service.Operation, id, pattern, summary string, run handler[In, Out], options ...option,
) {
	handleRaw(a, op, id, pattern, summary, func(ctx context.Context, by service.Caller, in *In) (*body[Out], error) {
		out, err := run(ctx, by, in)
		return &body[Out]{out}, err
	}, options...)
}

// handleRaw adds a route whose handler gives the whole response, in huma's form.
func handleRaw[In, Out any](
	a *API, op service.Operation, id, pattern, summary string, run handler[In, *Out], options ...option,
) {
	opt := cmp.Or(options...)
	method, path, _ := strings.Cut(pattern, " ")
	route := huma.Operation{
		OperationID: id, Method: method, Path: path, Summary: summary,
		Tags:         []string{strings.Split(path, "/")[1]},
		Security:     []map[string][]string{{"token": {string(op.Scope)}}},
		MaxBodyBytes: -1,
		Middlewares:  huma.Middlewares{a.guard(op, opt.body)},
	}
	if opt.media != "" {
		route.Responses = map[string]*huma.Response{
			"200": {Description: "OK", Content: map[string]*huma.MediaType{opt.media: {}}},
		}
	}
	serve := func(ctx context.Context, in *In) (*Out, error) {
		by, _ := ctx.Value(callerKey{}).(service.Caller)
		out, err := run(ctx, by, in)
		if err != nil {
			return nil, a.explain(ctx, err)
		}
		return out, nil
	}
	register := func(api huma.API) { huma.Register(api, route, serve) }
	a.routes = append(a.routes, registration{method + " " + Prefix + path, register})
}

// explain returns the problem for an error. The user of a local command is told its cause, in place of the log.
func (a *API) explain(ctx context.Context, err error) *reply.Problem {
	log := a.service.Log
	if a.local != nil {
		log = slog.New(slog.DiscardHandler)
	}
	problem := reply.Explain(log, err)
	if problem.Status != http.StatusServiceUnavailable {
		return problem
	}
	if a.local != nil {
		problem.Detail = err.Error()
	}
	if a.closing.Err() != nil { // which ends every request that waits
		problem.Detail, problem.RetryAfter = "the server is stopping; try again once it is back", 1
	} else if a.service.DatabaseAway(ctx) {
		problem.RetryAfter = 1
	}
	return problem
}

// guard is the middleware that keeps from huma whatever admit refuses.
func (a *API) guard(op service.Operation, body bodyKind) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(ctx)
		by, err := a.admit(w, r, op, body)
		if err != nil {
			a.explain(r.Context(), err).Write(w, r)
			return
		}
		r.Header.Set("Content-Type", "application/json") // whatever `curl -d` calls it
		next(huma.WithValue(ctx, callerKey{}, by))
	}
}

// admit checks the token and its scope before anything else of a request, and then reads its body.
func (a *API) admit(
	w http.ResponseWriter, r *http.Request, op service.Operation, kind bodyKind,
) (service.Caller, error) {
	if a.local != nil {
		return *a.local, nil
	}
	by, err := reply.TokenHolder(a.service, r)
	if err != nil {
		return by, err
	}
	if err := a.service.Authorize(r.Context(), by, op, cmp.Or(r.PathValue("name"), r.PathValue("id"))); err != nil {
		return by, err
	}
	if _, err := reply.Query(r); err != nil {
		return by, err
	}
	for _, name := range []string{"Idempotency-Key", "Last-Event-ID"} {
		if n := len(r.Header.Values(name)); n > 1 {
			return by, reply.Refuse(http.StatusUnprocessableEntity,
				"the header %s is given %d times; give it once", name, n)
		}
	}
	limit := reply.Usual
	if kind == inputsBody || kind == routinesBody {
		limit = reply.Batch
	}
	body, err := limit.Read(w, r)
	if err == nil && kind != rawBody {
		err = reply.Shape{TextOnly: kind == inputsBody}.Check(body)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return by, err
}

// untilClosing returns a context for a request that waits, which also ends when the server stops.
func (a *API) untilClosing(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(a.closing, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// nothing is a request with no parameters, or the answer 204.
type nothing struct{}

// A body is a request or a response that is only that.
type body[T any] struct{ Body T }

// byName adapts an operation on what the path's {name} names.
func byName[T any](run func(context.Context, service.Caller, string) (T, error)) handler[named, T] {
	return func(ctx context.Context, by service.Caller, in *named) (T, error) {
		return run(ctx, by, in.Name)
	}
}

// removing adapts an operation that removes what the path's {name} names.
func removing(run func(context.Context, service.Caller, string) error) handler[named, *nothing] {
	return func(ctx context.Context, by service.Caller, in *named) (*nothing, error) {
		return nil, run(ctx, by, in.Name)
	}
}

// byBody adapts an operation that takes the request's body.
func byBody[In, Out any](
	run func(context.Context, service.Caller, In) (Out, error),
) handler[body[In], Out] {
	return func(ctx context.Context, by service.Caller, in *body[In]) (Out, error) {
		return run(ctx, by, in.Body)
	}
}

type named struct {
	Name string `path:"name"`
}
