// Package client is the typed Go client of Remit's API, over HTTP or in process. It needs no cgo and no database driver.
//
//	c, err := client.New("https://remit.example.com", os.Getenv("REMIT_TOKEN"))
//	job, err := c.Trigger(ctx, "nightly", client.Trigger{})
//	err = c.Follow(ctx, job.ID, nil, func(e jobctx.Event) error { … })
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"

	"github.com/remit-run/remit/internal/refusal"
)

const apiPrefix = "/api/v1"

// A Client is safe for concurrent use. Set its fields before its first use.
type Client struct {
	// HTTP makes the requests. It follows no redirect, so that the token goes nowhere else.
	HTTP *http.Client
	// Log is told when Follow or Wait has to wait for the server or its database. Nil means slog's default.
	Log *slog.Logger

	base, token string
}

// New returns a client of the server at a URL. It refuses to send a token over plain HTTP, except to loopback.
func New(server, token string) (*Client, error) {
	address, err := url.Parse(strings.TrimRight(strings.TrimSpace(server), "/"))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, refusal.Invalid("the server's address must start with https:// or http://, and a host")
	}
	if address.User != nil || address.RawQuery != "" || address.Fragment != "" {
		return nil, refusal.Invalid("the server's address takes no user, query or fragment; give the token apart from it")
	}
	host := address.Hostname()
	if address.Scheme == "http" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, refusal.Invalid(fmt.Sprintf(
			"a token is sent over plain HTTP only to loopback, which %s is not; use https://, or a tunnel", host))
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{HTTP: &http.Client{CheckRedirect: stay}, base: address.String(), token: strings.TrimSpace(token)}, nil
}

// InProcess returns a client that calls a handler directly, such as that of server.Local.
func InProcess(api http.Handler) *Client {
	return &Client{HTTP: &http.Client{Transport: handlerTransport{api}}}
}

type handlerTransport struct{ http.Handler }

func (t handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	t.ServeHTTP(w, r.Clone(r.Context()))
	return w.Result(), nil
}

// A request is one call of a route.
type request struct {
	method string
	// path has the parts of the route's path, not yet escaped.
	path  []string
	query url.Values
	body  any
	key   string // for idempotency
}

func get(path ...string) request  { return request{method: http.MethodGet, path: path} }
func post(path ...string) request { return request{method: http.MethodPost, path: path} }
func put(path ...string) request  { return request{method: http.MethodPut, path: path} }
func del(path ...string) request  { return request{method: http.MethodDelete, path: path} }

// with adds a query parameter, unless its value is empty.
func (r request) with(name, value string) request {
	if value != "" {
		query := url.Values{name: {value}}
		maps.Copy(query, r.query)
		r.query = query
	}
	return r
}

func (r request) flag(name string, set bool) request {
	if set {
		return r.with(name, "true")
	}
	return r
}

func (r request) sending(body any) request {
	r.body = body
	return r
}

func (c *Client) newRequest(ctx context.Context, r request) (*http.Request, error) {
	address := c.base + apiPrefix
	for _, part := range r.path {
		if strings.Trim(part, ".") == "" { // in a path it would name another route
			return nil, refusal.NotFound(fmt.Sprintf("%q is no name and no id", part))
		}
		address += "/" + url.PathEscape(part)
	}
	var body []byte
	var err error
	if r.body != nil {
		if body, err = json.Marshal(r.body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, address+"?"+r.query.Encode(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	if r.key != "" {
		req.Header.Set("Idempotency-Key", r.key)
	}
	return req, nil
}

// do makes a request, and returns the body of its answer.
func (c *Client) do(ctx context.Context, r request) ([]byte, error) {
	req, err := c.newRequest(ctx, r)
	if err != nil {
		return nil, err
	}
	res, err := c.HTTP.Do(req)
	var body []byte
	if err == nil {
		body, err = io.ReadAll(res.Body)
		err = errors.Join(err, res.Body.Close())
	}
	switch {
	case err == nil && res.StatusCode < http.StatusMultipleChoices:
		return body, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, unreachable{c.base, err}
	}
	return nil, c.refusal(res, body)
}

// call makes a request whose answer is JSON.
func call[T any](ctx context.Context, c *Client, r request) (answer T, err error) {
	body, err := c.do(ctx, r)
	if err == nil && json.Unmarshal(body, &answer) != nil {
		err = fmt.Errorf("%s does not answer as a Remit server does; check its address", c.base)
	}
	return answer, err
}

// send makes a request that has no answer.
func (c *Client) send(ctx context.Context, r request) error {
	_, err := c.do(ctx, r)
	return err
}

type page[T any] struct {
	Items []T
	Next  string
}

// items makes a request whose answer is one page.
func items[T any](ctx context.Context, c *Client, r request) ([]T, error) {
	p, err := call[page[T]](ctx, c, r)
	return p.Items, err
}

// all returns the whole of a listing that the server could also give in pages.
func all[T any](ctx context.Context, c *Client, r request) ([]T, error) {
	return items[T](ctx, c, r.flag("all", true))
}
