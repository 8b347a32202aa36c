package tools

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/egress"
	"github.com/remit-run/remit/tools/internal/sandbox"
)

// maxHosts bounds the hosts that are recorded for one call.
const maxHosts = 100

// guard returns the call's way out to the network. It tells refused of each refusal.
func (c *Call) guard(refused func(*jobctx.Verdict)) egress.Guard {
	return egress.Guard{
		Allow:   func(host string, port int) egress.Access { return c.decision.access(Address{host, port}) },
		Reached: func(host string, port int) { c.noteHost(Address{host, port}) },
		Refused: func(e *egress.RefusedError) { refused(c.decision.verdictOn(Address{e.Host, e.Port})) },
	}
}

// connect gives a sandboxed command its network and sockets. It returns what keeps track of direct connections.
func (c *Call) connect(cmd *sandbox.Command) (_ *egress.Direct, err error) {
	r := c.decision
	direct := &egress.Direct{Guard: c.guard(c.advise), Lists: r.lists}
	if direct.Guard.Secrets, err = c.equip(cmd); err != nil {
		return nil, err
	}
	cmd.Proxy, cmd.Network, cmd.TriedSocket = direct.Guard.Handler(), direct, c.noteSocket
	if len(c.bound) == 0 { // a connection that could need a secret must not take this short cut
		cmd.Loopback = r.loopback()
		cmd.Reached = func(port int) { c.noteHost(r.loopbackAddress(port)) }
	}
	return direct, nil
}

// noteHost records that the call has reached an address.
func (c *Call) noteHost(address Address) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hosts = withEntry(c.hosts, address.entry())
}

func (r *decision) verdictOn(refused Address) *jobctx.Verdict {
	if r.offline != nil {
		v := *r.offline
		v.Subject = refused.entry()
		return &v
	}
	if v := r.unreachable(refused); v != nil {
		return v
	}
	return r.privateAddress(refused)
}

func (c *Call) reached() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	hosts := slices.Clone(c.hosts)
	for i := range hosts {
		hosts[i] = c.masker.Text(hosts[i])
	}
	return hosts
}

// Transport returns an HTTP transport that is held to the call's network scope,
// for every request and for the address that it really dials. It puts bound secrets in place of their placeholders.
func (c *Call) Transport() http.RoundTripper {
	guard := c.guard(func(*jobctx.Verdict) {})
	guard.Secrets = &egress.Secrets{Bound: c.bound}
	return transport{c, guard.Transport()}
}

type transport struct {
	call  *Call
	inner http.RoundTripper
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !t.call.live() {
		return nil, errClosed
	}
	if err := t.call.refuseAstray(req); err != nil {
		return nil, err
	}
	resp, err := t.inner.RoundTrip(req)
	if refused, ok := errors.AsType[*egress.RefusedError](err); ok {
		err = denial(t.call.decision.Tool, *t.call.decision.verdictOn(Address{refused.Host, refused.Port}))
	}
	return resp, err
}

// Follow returns nil if the rules let the call go on to another subject, such
// as the target of a redirect. A person's approval covers it only under the same rule.
func (c *Call) Follow(subject jobctx.Subject) error {
	r := new(*c.decision)
	if params, err := decode(r.params); err == nil { // to a rule's where, the main parameter is no longer known
		delete(params, r.tool.info.Main)
		r.params, _ = json.Marshal(params) // they were JSON
	}
	v := r.decide(r.layers, []jobctx.Subject{subject})
	if v.Action == jobctx.Allow || v.Action == jobctx.Ask && r.verdict.Action == jobctx.Ask &&
		v.Layer == r.verdict.Layer && v.Rule == r.verdict.Rule {
		return nil
	}
	return denial(r.Tool, v)
}
