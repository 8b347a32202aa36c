package client

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/remit-run/remit/internal/refusal"
)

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
			return nil, refusal.NotFoundf("%q is no name and no id", part)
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
