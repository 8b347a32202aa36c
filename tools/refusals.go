package tools

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/egress"
)

// traffic is what a call's commands reached and were refused, besides hosts.
type traffic struct {
	sockets       []string // that were connected to
	missedSockets []string
	refused       jobctx.Scopes // the entries that would have let through what was refused
	remedies      []string
	deniedRequest error // the latest to a bound secret's host
}

// noteSocket records that a command tried to connect to a unix socket of the host's.
func (c *Call) noteSocket(path string, granted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	list := &c.traffic.missedSockets
	if granted {
		list = &c.traffic.sockets
	}
	*list = withEntry(*list, path)
}

// usedSockets reports whether a command connected to a service of the host's, whose content is as foreign as a host's.
func (c *Call) usedSockets() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.traffic.sockets) > 0
}

func withEntry(list []string, entry string) []string {
	if len(list) >= maxHosts || slices.Contains(list, entry) {
		return list
	}
	return append(list, entry)
}

// noteRefusal keeps the entry that a scope lacked, for the call's failure and for `remit learn`.
func (c *Call) noteRefusal(v *jobctx.Verdict) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &c.traffic
	list := map[string]*[]string{
		"network scope": &t.refused.Network, "sockets scope": &t.refused.Sockets,
		"read scope": &t.refused.Read, "write scope": &t.refused.Write,
	}[v.Rule]
	if list == nil || v.Remedy == "" || len(t.remedies) >= maxAdvice {
		return
	}
	*list = withEntry(*list, c.masker.Text(v.Subject))
	t.remedies = withEntry(t.remedies, fmt.Sprintf("%s to the %s layer", v.Remedy, v.Layer))
}

// judgeRequest decides on a request to a bound secret's host, and keeps a denial for the call's failure.
func (c *Call) judgeRequest(subject jobctx.Subject) error {
	err := c.decision.judgeRequest(subject)
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.traffic.deniedRequest = err
	}
	return err
}

// used returns what the call turned out to reach and to lack, or nil if there was nothing.
func (c *Call) used() *jobctx.Uses {
	u := &jobctx.Uses{Scopes: jobctx.Scopes{Network: c.reached()}}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, path := range c.traffic.sockets {
		u.Sockets = append(u.Sockets, c.masker.Text(path))
	}
	if len(c.traffic.remedies) > 0 {
		u.Refused = new(c.traffic.refused)
	}
	if len(u.Network)+len(u.Sockets) == 0 && u.Refused == nil {
		return nil
	}
	return u
}

// withRefusals adds to a call's error what the sandbox refused it, which may well be the cause.
func (c *Call) withRefusals(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if denied := c.traffic.deniedRequest; denied != nil {
		err = fmt.Errorf("%w; %s", err, denied.Error()) // as text, since the call itself was not denied
	}
	if len(c.traffic.remedies) == 0 {
		return err
	}
	return fmt.Errorf("%w; to permit what the sandbox refused, add %s", err, strings.Join(c.traffic.remedies, ", "))
}

// systemSocket matches the sockets that the C library tries by itself, and does without.
var systemSocket = regexp.MustCompile(
	`/nscd/|/run/systemd/(userdb|resolve|journal)/|/sss/pipes/|/run/(avahi-daemon|dbus|nslcd)/|^/dev/log$`)

// adviseOnSockets tells of the unix sockets that a command was refused.
func (c *Call) adviseOnSockets() {
	c.mu.Lock()
	missed := slices.Clone(c.traffic.missedSockets)
	c.mu.Unlock()
	for _, path := range slices.DeleteFunc(missed, systemSocket.MatchString) {
		c.advise(c.socketVerdict(path))
	}
}

func (c *Call) socketVerdict(path string) *jobctx.Verdict {
	r := c.decision
	if r.offline != nil {
		v := *r.offline
		v.Subject = path
		return &v
	}
	if miss := r.unconnectable(path); miss != nil && !inAny(c.session.host.location.Private, path) {
		return miss
	}
	return protected(path, "no scope reaches Remit's own data")
}

// unconnectable returns the denial of the unix socket at a real path, or nil.
func (r *decision) unconnectable(path string) *jobctx.Verdict {
	for _, l := range r.layers {
		if !l.Scopes.Connects(path) {
			return l.outOfScope("sockets", path, path)
		}
	}
	return nil
}

// adviseOnMisses tells of the direct connections that a command did not get. Programs try names and
// loopback ports that they can do without, so those are told of only if it failed.
func (c *Call) adviseOnMisses(misses []egress.Miss, text string, failed bool) {
	for _, miss := range misses {
		address := Address{c.decision.likeliest(miss.Hosts, text), miss.Port}
		switch {
		case miss.Err != nil:
			if failed {
				c.tell(fmt.Sprintf("could not reach %s: %v", address.entry(), miss.Err))
			}
			continue
		case miss.Loopback && (!failed || !hostListens(miss.Port)):
			continue
		case miss.Port == 0:
			if !failed || incidental(address.Host, misses) {
				continue
			}
			if address.Port = guessPort(address.Host, text); address.Port == 0 {
				address.Port = 443
				c.tell("the lookup of " + address.Host + " was refused; for a port other than 80 or 443, list it as " +
					address.Host + ":PORT")
			}
		}
		c.advise(c.decision.verdictOn(address))
	}
}

// likeliest returns which of an address's names a command meant.
func (r *decision) likeliest(hosts []string, text string) string {
	named := func(host string) bool {
		return regexp.MustCompile(`(?i)(^|[^\w.-])` + regexp.QuoteMeta(host) + `($|[^\w.-])`).MatchString(text)
	}
	for _, likely := range []func(string) bool{named, r.lists} {
		if i := slices.IndexFunc(hosts, likely); i >= 0 {
			return hosts[i]
		}
	}
	return hosts[0]
}

// incidental reports whether a resolver looked a name up of its own accord: the machine's, or one with a search domain.
func incidental(name string, misses []egress.Miss) bool {
	machine, _ := os.Hostname() // without one, no name is the machine's
	return strings.EqualFold(name, machine) || slices.ContainsFunc(misses, func(other egress.Miss) bool {
		return strings.HasPrefix(name, other.Hosts[0]+".")
	})
}

// usualPorts are those of well-known clients, whose option for another is -p, -P or --port.
var usualPorts = []struct {
	client *regexp.Regexp
	port   int
}{
	{regexp.MustCompile(`\b(psql|pg_\w+|pgbench|createdb|vacuumdb)\b|postgres(ql)?://`), 5432},
	{regexp.MustCompile(`\b(redis|valkey)-cli\b|rediss?://`), 6379},
	{regexp.MustCompile(`\b(mysql|mariadb)\w*`), 3306},
	{regexp.MustCompile(`\bmongo\w*`), 27017},
	{regexp.MustCompile(`\b(ssh|scp|sftp|rsync)\b|\bgit@`), 22},
}

var portOption = regexp.MustCompile(`(?:\s-[pP] ?|--port[= ]|\bport=|\bPGPORT=)(\d{1,5})\b`)

// guessPort looks in shell text for the port that goes with a host, which a lookup does not tell. It may find 0.
func guessPort(host, text string) int {
	number := func(match []string) int {
		if match == nil {
			return 0
		}
		port, _ := strconv.ParseUint(match[1], 10, 16) // one that is too large cannot be listed either
		return int(port)
	}
	beside := regexp.MustCompile(`(?i)` + regexp.QuoteMeta(host) + `[:/ ](\d{1,5})\b`)
	if port := number(beside.FindStringSubmatch(text)); port != 0 {
		return port
	}
	for _, command := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("\n;|&", r) }) {
		if strings.Contains(strings.ToLower(command), host) {
			text = command
			break
		}
	}
	for _, usual := range usualPorts {
		if usual.client.MatchString(text) {
			return cmp.Or(number(portOption.FindStringSubmatch(text)), usual.port)
		}
	}
	return 0
}

// hostListens reports whether a server outside the sandbox listens on a TCP port. It does not connect to it.
func hostListens(port int) bool {
	listener := regexp.MustCompile(fmt.Sprintf(`:%04X 0+:0000 0A `, port))
	return slices.ContainsFunc([]string{"/proc/net/tcp", "/proc/net/tcp6"}, func(path string) bool {
		table, _ := os.ReadFile(path) // the kernel may lack IPv6
		return listener.Match(table)
	})
}
