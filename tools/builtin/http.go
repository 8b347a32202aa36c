package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/internal/egress"
)

const maxRedirects = 10

type httpParams struct {
	URL     string            `json:"url" jsonschema:"An http or https URL."`
	Method  string            `json:"method,omitempty" jsonschema:"The default is GET."`
	Headers map[string]string `json:"headers,omitempty" jsonschema:"Request headers by name."`
	Body    string            `json:"body,omitempty" jsonschema:"The request body."`
}

var httpTool = tools.Definition[httpParams]{
	Name:        "http",
	Description: "Makes an HTTP request and returns the response's body. A status of 400 or more is a failure.",
	Main:        "url", Requirement: jobctx.UnlessAutoApproved, Untrusted: true, SecretParam: "headers",
	Prepare: prepareHTTP, Run: runHTTP,
}

// request returns the one request that is both judged and sent.
func (p httpParams) request(ctx context.Context) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, strings.ToUpper(cmp.Or(p.Method, http.MethodGet)), p.URL,
		strings.NewReader(p.Body))
	if err != nil {
		return nil, err
	}
	if err := egress.Canonicalise(req.URL); err != nil {
		return nil, err
	}
	req.Host = req.URL.Host
	req.Header.Set("User-Agent", "remit")
	for name, value := range p.Headers {
		switch {
		case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return nil, fmt.Errorf("the header %q has a character that HTTP does not allow, such as a line break", name)
		case strings.EqualFold(name, "Host"):
			return nil, errors.New(
				"the Host header cannot be set, since it would pick a site that the URL does not name")
		}
		req.Header.Set(name, value)
	}
	return req, nil
}

func prepareHTTP(site tools.Site, p httpParams) (tools.Intent, error) {
	req, err := p.request(context.Background())
	if err != nil {
		return tools.Intent{}, err
	}
	reads := req.Method == http.MethodGet || req.Method == http.MethodHead
	credentials := len(site.Secrets) > 0 || req.URL.User != nil
	for name := range req.Header {
		credentials = credentials || mask.Credential(name) || strings.Contains(strings.ToLower(name), "auth")
	}
	for name := range req.URL.Query() {
		credentials = credentials || mask.Credential(name)
	}
	address := tools.Address{Host: req.URL.Hostname(), Port: egress.Port(req.URL)}
	intent := tools.Intent{
		Subjects: []jobctx.Subject{egress.Subject(req.Method, req.URL)}, Hosts: []tools.Address{address},
		Repeatable: reads,
	}
	if !reads || credentials || p.Body != "" {
		intent.Requirement = jobctx.Always
	}
	return intent, nil
}

func runHTTP(ctx context.Context, call *tools.Call, p httpParams) (string, error) {
	req, err := p.request(ctx)
	if err != nil {
		return "", err
	}
	req.Close = true // the transport lasts for this call alone
	client := http.Client{Transport: call.Transport(),
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects {
				return fmt.Errorf("it was redirected more than %d times", maxRedirects)
			}
			if err := egress.Canonicalise(next.URL); err != nil {
				return err
			}
			next.Close = true
			next.Header.Del("Referer")
			if next.URL.Host != req.URL.Host || next.URL.Scheme == "http" && req.URL.Scheme == "https" {
				for name := range p.Headers {
					next.Header.Del(name) // any of them may hold a secret that was meant for the first host
				}
			}
			return call.Follow(egress.Subject(next.Method, next.URL))
		}}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxFile+1))
	switch {
	case err != nil:
		return string(body), fmt.Errorf("read the response: %w", err)
	case len(body) > maxFile:
		body = append(body[:maxFile], "\n[the response goes on past 10 MiB]"...)
	case len(body) == 0:
		body = []byte("HTTP " + resp.Status)
	}
	if resp.StatusCode >= http.StatusBadRequest {
		return string(body), fmt.Errorf("the server answered %s", resp.Status)
	}
	return string(body), nil
}
