// Package client is the typed Go client of Remit's API, over HTTP or in process.
// It needs no cgo and no database driver.
//
//	c, err := client.New("https://remit.example.com", os.Getenv("REMIT_TOKEN"))
//	job, err := c.Trigger(ctx, "nightly", client.Trigger{})
//	err = c.Follow(ctx, job.ID, nil, func(e jobctx.Event) error { … })
package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/refusal"
)

const (
	apiPrefix = "/api/v1"
	// maxTries is how often a request is made while the server says that it comes too fast.
	maxTries = 5
	// headerTimeout is longer than the server gives any request.
	headerTimeout = 3 * time.Minute
	dialTimeout   = 10 * time.Second
	// idleTimeout is shorter than the server's, so that no request meets a connection that is being closed.
	idleTimeout = 30 * time.Second
)

// A Client is safe for concurrent use. Set its fields before its first use.
type Client struct {
	// HTTP makes the requests. It follows no redirect, so that the token goes nowhere else.
	HTTP *http.Client
	// Log is told when Follow or Wait has to wait for the server or its database. Nil means slog's default.
	Log *slog.Logger
	// Brief makes TriggerBatch and Wait give only each job's id, routine, state, reason and detail.
	// A large batch then takes the client about half the time.
	Brief bool

	base, token string
}

// New returns a client of the server at a URL. It refuses to send a token over plain HTTP, except to loopback.
func New(server, token string) (*Client, error) {
	address, err := url.Parse(strings.TrimRight(strings.TrimSpace(server), "/"))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, refusal.Invalidf("the server's address must start with https:// or http://, and a host")
	}
	if address.User != nil || address.RawQuery != "" || address.Fragment != "" {
		return nil, refusal.Invalidf(
			"the server's address takes no user, query or fragment; give the token apart from it")
	}
	host := address.Hostname()
	if address.Scheme == "http" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, refusal.Invalidf(
			"a token is sent over plain HTTP only to loopback, which %s is not; use https://, or a tunnel", host)
	}
	token = strings.TrimSpace(token)
	if strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return nil, refusal.Invalidf("the token holds a space, a line break or another character that no token has; " +
			"give only the word that `remit token create` printed")
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: idleTimeout,
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSHandshakeTimeout: dialTimeout,
		ResponseHeaderTimeout: headerTimeout,
	}
	return &Client{
		HTTP: &http.Client{Transport: transport, CheckRedirect: stay},
		base: strings.TrimSuffix(address.String(), apiPrefix), token: token,
	}, nil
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

// do makes a request, and returns the body of its answer.
func (c *Client) do(ctx context.Context, r request) ([]byte, error) {
	for try := 1; ; try++ {
		body, err := c.doOnce(ctx, r)
		// A request that is over the caller's rate has had no effect, so it is safe to make again.
		refused, ok := errors.AsType[*Error](err)
		if !ok || refused.Status != http.StatusTooManyRequests || try == maxTries {
			return body, err
		}
		if err := sleep(ctx, refused.RetryAfter); err != nil {
			return nil, err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

func (c *Client) doOnce(ctx context.Context, r request) ([]byte, error) {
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
		err = c.notRemit()
	}
	return answer, err
}

// send makes a request that has no answer.
func (c *Client) send(ctx context.Context, r request) error {
	body, err := c.do(ctx, r)
	if err == nil && len(body) > 0 { // such as the sign-in page of a proxy, which has done nothing
		return c.notRemit()
	}
	return err
}

func (c *Client) notRemit() error {
	return fmt.Errorf("%s does not answer as a Remit server does; check its address", c.base)
}
