package wire

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/remit-run/remit/tools/agent"
)

// A redirect is not followed, because the key would follow it.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// A Model is an agent.Model that makes one call of a provider's API.
type Model[Request any] struct {
	Name string
	// Path is relative to Base, which is the provider's URL.
	Base, Path string
	Header     http.Header

	// Write makes the request for the model of a name, and Read takes the reply from the answer, which is JSON.
	Write func(name string, t agent.Transcript) Request
	Read  func(t agent.Transcript, answer []byte) (agent.Reply, error)
	// Assemble reads a stream of events and returns the whole reply that they spell, as a server that
	// does not stream would send it, with no unknown member lost. It shows the reply's text as it comes.
	Assemble func(agent.Transcript, *Events) ([]byte, error)
}

// Bearer returns a header that carries a key, if there is one.
func Bearer(key string) http.Header {
	if key == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + key}}
}

// Reply implements agent.Model.
func (m Model[Request]) Reply(ctx context.Context, t agent.Transcript) (agent.Reply, error) {
	answer, err := m.post(ctx, t)
	if err != nil {
		return agent.Reply{}, err
	}
	return m.Read(t, answer)
}

// post sends one request and returns the answer, which is JSON. An error is fit for a Model to return.
func (m Model[Request]) post(ctx context.Context, t agent.Transcript) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := json.Marshal(m.Write(m.Name, t))
	if err != nil {
		return nil, fmt.Errorf("write the request: %w", err)
	}
	resp, err := m.send(ctx, body)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, err
	}
	if err != nil {
		return nil, &agent.Transient{Err: cmp.Or(ctx.Err(), err)}
	}
	defer func() { _ = resp.Body.Close() }() // all that matters has been read
	answer, err := m.read(t, resp)
	if err != nil && ctx.Err() != nil {
		return nil, &agent.Transient{Err: ctx.Err()}
	}
	return answer, err
}

func (m Model[Request]) send(ctx context.Context, body []byte) (*http.Response, error) {
	base, err := url.Parse(m.Base)
	if err != nil {
		return nil, errors.New("the provider's URL cannot be read") // err would quote any password in it
	}
	if !strings.HasSuffix(base.Path, "/") {
		base.Path += "/"
	}
	address := base.ResolveReference(&url.URL{Path: m.Path})
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{
		"Accept": {"application/json"}, "Content-Type": {"application/json"}, "User-Agent": {"remit"},
	}
	maps.Copy(req.Header, m.Header)
	resp, err := client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err // the address may hold a credential
	}
	return resp, err
}

func (m Model[Request]) read(t agent.Transcript, resp *http.Response) (body []byte, err error) {
	succeeded := resp.StatusCode < http.StatusMultipleChoices
	if succeeded && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		if body, err = m.Assemble(t, newEvents(http.MaxBytesReader(nil, resp.Body, maxStream))); err != nil {
			return nil, err
		}
	} else {
		body, err = io.ReadAll(io.LimitReader(resp.Body, maxBody+1))
	}
	switch {
	case !succeeded:
		return nil, Classify(resp.StatusCode, resp.Header, body)
	case err != nil:
		return nil, &agent.Transient{Err: err}
	case len(body) > maxBody:
		return nil, errors.New("the answer is over 16 MiB")
	case !json.Valid(body):
		return nil, Transientf("the answer is not JSON: %.200q", body)
	}
	return body, nil
}
