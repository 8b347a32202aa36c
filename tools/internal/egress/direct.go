package egress

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	// maxMisses bounds what is remembered of one command's refusals.
	maxMisses = 100
	// lastWords is how long what a command sent before it ended has to arrive.
	lastWords = 10 * time.Second
)

// A Direct is one command's way out for programs that know nothing of proxies.
// It answers their lookups, and holds their connections to the Guard.
type Direct struct {
	Guard Guard
	// Lists reports whether any port of a host is allowed.
	Lists func(host string) bool

	mu        sync.Mutex
	names     map[netip.Addr]string
	addresses map[string]netip.Addr
	last      netip.Addr
	misses    []Miss
}

// A Miss is a lookup or a connection that did not get through.
type Miss struct {
	// Hosts are all that the command may have meant.
	Hosts []string
	// Port is 0 for a lookup.
	Port int
	// Loopback is set if the command may have meant, and even reached, a server of its own.
	Loopback bool
	// Err says why a listed host could not be reached. It is nil for one that is not listed.
	Err error
}

// Misses returns what has not got through so far.
func (d *Direct) Misses() []Miss {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.misses)
}

func (d *Direct) miss(m Miss) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.misses) < maxMisses && !slices.ContainsFunc(d.misses, func(old Miss) bool {
		return old.Port == m.Port && slices.Equal(old.Hosts, m.Hosts)
	}) {
		d.misses = append(d.misses, m)
	}
}

// Connect reaches an address for the command, and returns what serves its end of the connection until ctx ends.
// If it is given nil, that only hangs up. The error for an address that is not listed is fs.ErrPermission.
func (d *Direct) Connect(ctx context.Context, to netip.AddrPort) (func(net.Conn), error) {
	hosts, port := d.hostsAt(to.Addr()), int(to.Port())
	miss := Miss{Hosts: hosts, Port: port, Loopback: to.Addr().IsLoopback()}
	host, access := d.widest(hosts, port)
	if access == Refused || access == Public && miss.Loopback {
		d.miss(miss)
		return nil, fs.ErrPermission
	}
	g := d.Guard
	if port != 80 && port != 443 { // an upstream proxy is for the web; a database is reached as it is from the host
		g.Upstream = func(*url.URL) (*url.URL, error) { return nil, nil } //nolint:nilnil // that means no proxy
	}
	r, err := g.route(ctx, &url.URL{Scheme: "https", Host: net.JoinHostPort(host, strconv.Itoa(port))})
	var server net.Conn
	if err == nil {
		server, err = r.dial(ctx)
		err = g.explain(r, err)
	}
	if _, refused := errors.AsType[*RefusedError](err); refused {
		return nil, fs.ErrPermission
	}
	if err != nil {
		d.miss(Miss{Hosts: []string{host}, Port: port, Err: err})
		return nil, err
	}
	return func(client net.Conn) {
		defer func() { _ = server.Close() }()
		if client == nil {
			return
		}
		defer func() { _ = client.Close() }()
		hosts := slices.DeleteFunc(slices.Clone(hosts), func(name string) bool {
			return g.Allow(name, port) == Refused
		})
		d.Guard.carry(ctx, link{client: client, server: server, hosts: hosts, port: port})
	}, nil
}

// widest returns the one of an address's hosts that has the most access to a port.
func (d *Direct) widest(hosts []string, port int) (best string, access Access) {
	for _, host := range hosts {
		if granted := d.Guard.Allow(host, port); granted > access {
			best, access = host, granted
		}
	}
	return best, access
}
