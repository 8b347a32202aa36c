package egress

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"golang.org/x/net/idna"
)

var (
	anyDialer    = &net.Dialer{Timeout: 30 * time.Second}
	publicDialer = &net.Dialer{Timeout: 30 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(address); err != nil || !isPublic(to.Addr()) {
			return errPrivate
		}
		return nil
	}}

	// Each level of access has a pool of its own, so that no job inherits a
	// connection that it could not have dialled.
	publicPool  = newPool(publicDialer)
	privatePool = newPool(anyDialer)
)

// upstreamKey carries a request's upstream proxy to the pool, in its context.
type upstreamKey struct{}

func newPool(dialer *net.Dialer) *http.Transport {
	return &http.Transport{
		DialContext: dialer.DialContext,
		Proxy: func(req *http.Request) (*url.URL, error) {
			upstream, _ := req.Context().Value(upstreamKey{}).(*url.URL)
			return upstream, nil
		},
		ForceAttemptHTTP2:   true,
		MaxIdleConns:        64,
		IdleConnTimeout:     30 * time.Second,
		TLSHandshakeTimeout: 15 * time.Second,
	}
}

// Transport returns a RoundTripper that checks each request, and so each
// redirect. A refusal is a *RefusedError.
func (g Guard) Transport() http.RoundTripper { return transport{g} }

type transport struct{ Guard }

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	r, err := t.route(req.Context(), req.URL)
	if err == nil && r.upstream != nil && req.Host != "" && req.Host != req.URL.Host {
		// An upstream proxy is sent to the Host header's name.
		_, err = t.route(req.Context(), &url.URL{Scheme: req.URL.Scheme, Host: req.Host})
	}
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	pool := publicPool
	if r.access == Private || r.upstream != nil {
		pool = privatePool
	}
	req = req.WithContext(context.WithValue(req.Context(), upstreamKey{}, r.upstream))
	target := *req.URL
	target.Host, req.Host = asJudged(target.Host), asJudged(req.Host)
	req.URL = &target
	if t.Secrets.covers(r.host, r.port) {
		req.Host = "" // or it could pick another site at the same address
		response, err := t.Secrets.exchange(req, r, pool)
		return response, t.explain(r, err)
	}
	response, err := pool.RoundTrip(req)
	return response, t.explain(r, err)
}

// asJudged returns a host, with any port, in the ASCII that destination makes of it. Left to itself, net/http
// encodes a name without mapping it first, and so asks for another site than the one that was allowed.
func asJudged(authority string) string {
	if isASCII(authority) {
		return authority
	}
	u := url.URL{Host: authority}
	name, err := idna.Lookup.ToASCII(u.Hostname())
	switch {
	case err != nil: // only a Host header that routes nothing, since destination refuses such a name
		return authority
	case u.Port() == "":
		return name
	}
	return net.JoinHostPort(name, u.Port())
}
