// Package egress is a job's one way out to the network. A Guard judges the
// name that was asked for and then the address that is dialled, both for the
// http tool and for the shell's proxy.
package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/idna"
)

// Access says which addresses a host may resolve to.
type Access int

// The levels of access. The zero value refuses.
const (
	Refused Access = iota
	Public         // public addresses only
	Private        // loopback, private, link-local and other special addresses too
)

// A Guard holds connections to an allow list. The zero value refuses all.
type Guard struct {
	// Allow is given a lower-case ASCII host without brackets or a final dot.
	Allow func(host string, port int) Access
	// Reached, if set, is told of every destination that passed, possibly from several goroutines.
	Reached func(host string, port int)
	// Refused, if set, is told of every refusal, possibly from several goroutines.
	Refused func(*RefusedError)
	// Secrets, if set, are put into requests to the hosts that they are bound to.
	Secrets *Secrets
	// Upstream returns the proxy for a URL, or nil for a direct connection.
	// If it is nil, the worker's HTTP_PROXY, HTTPS_PROXY and NO_PROXY apply.
	Upstream func(*url.URL) (*url.URL, error)
}

// A RefusedError reports a connection that the network scope does not cover.
type RefusedError struct {
	Host    string
	Port    int
	Private bool // the host is listed, but resolved to a private address
}

// Entry returns the entry of `network:` that would allow the connection.
func (e *RefusedError) Entry() string {
	if e.Port == 80 || e.Port == 443 {
		return e.Host
	}
	return net.JoinHostPort(e.Host, strconv.Itoa(e.Port))
}

func (e *RefusedError) Error() string {
	why := "is not in the network scope"
	if e.Private {
		why = "is a private address, which only an entry without a wildcard reaches"
	}
	return fmt.Sprintf("%s %s; to allow it, add %q to network",
		net.JoinHostPort(e.Host, strconv.Itoa(e.Port)), why, e.Entry())
}

// A route is a permitted destination and the way to it.
type route struct {
	host     string
	port     int
	access   Access
	upstream *url.URL
}

func (r route) address() string { return net.JoinHostPort(r.host, strconv.Itoa(r.port)) }

var errPrivate = errors.New("private address")

// route judges a URL. Nothing is looked up for a name that is not allowed, as
// the lookup would itself carry data out.
func (g Guard) route(ctx context.Context, target *url.URL) (r route, err error) {
	if r.host, r.port, err = destination(target); err != nil {
		return r, err
	}
	if g.Allow != nil {
		r.access = g.Allow(r.host, r.port)
	}
	if r.access != Public && r.access != Private {
		return r, g.refuse(r, false)
	}
	if r.access == Public && looksPrivate(r.host) {
		return r, g.refuse(r, true)
	}
	upstream := g.Upstream
	if upstream == nil {
		upstream = httpproxy.FromEnvironment().ProxyFunc()
	}
	if r.upstream, err = upstream(target); err != nil {
		return r, fmt.Errorf("choose the worker's upstream proxy: %w", err)
	}
	if r.upstream != nil && r.access == Public {
		// The upstream proxy does the dialling, so this is the only check to be
		// had. Where only that proxy can resolve names, it finds nothing.
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", r.host)
		for _, address := range addresses {
			if !isPublic(address) {
				return r, g.refuse(r, true)
			}
		}
	}
	if g.Reached != nil {
		g.Reached(r.host, r.port)
	}
	return r, nil
}

// destination returns a URL's host and port in the form that Allow is given.
func destination(target *url.URL) (host string, port int, err error) {
	port, ok := defaultPorts[target.Scheme]
	if !ok {
		return "", 0, fmt.Errorf("the scheme %q is not http or https", target.Scheme)
	}
	if text := target.Port(); text != "" {
		port, err = strconv.Atoi(text)
		if err != nil || port < 1 || port > 65535 {
			return "", 0, fmt.Errorf("%q is not a port", text)
		}
	}
	host = target.Hostname()
	if !isASCII(host) {
		host, err = idna.Lookup.ToASCII(host)
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if err != nil || !isHost(host) {
		return "", 0, fmt.Errorf("%q is not a host name", target.Hostname())
	}
	return host, port, nil
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > '~' })
}

// isHost reports whether lower-case text is an address or could be a name.
func isHost(text string) bool {
	if _, err := netip.ParseAddr(text); err == nil {
		return true
	}
	return text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}

func (g Guard) refuse(r route, private bool) error {
	refusal := &RefusedError{Host: r.host, Port: r.port, Private: private}
	if g.Refused != nil {
		g.Refused(refusal)
	}
	return refusal
}

// explain turns a dialler's objection into a refusal.
func (g Guard) explain(r route, err error) error {
	if errors.Is(err, errPrivate) {
		return g.refuse(r, true)
	}
	return err
}
