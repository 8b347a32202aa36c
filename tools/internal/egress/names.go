package egress

import (
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// standIns are the addresses that a command is given for names. They are set aside for benchmarks, and never routed.
var standIns = netip.MustParsePrefix("198.19.192.0/18")

// hostsFile is read by commands too, which then connect to a name's real address without a query.
const hostsFile = "/etc/hosts"

// Answer returns the reply to a DNS query, or nil if it is none. A listed name gets a stand-in address,
// and any other does not exist. No query is passed on, since a lookup would itself carry data out.
func (d *Direct) Answer(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	question, err := parser.Question()
	if err != nil {
		return nil
	}
	reply := dnsmessage.Message{
		Header: dnsmessage.Header{
			ID: header.ID, Response: true, Authoritative: true,
			RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
		},
		Questions: []dnsmessage.Question{question},
	}
	name := strings.TrimSuffix(strings.ToLower(question.Name.String()), ".")
	switch {
	case !isHost(name) || strings.HasSuffix(name, ".arpa"):
		reply.RCode = dnsmessage.RCodeNameError
	case !d.Lists(name):
		reply.RCode = dnsmessage.RCodeNameError
		d.miss(Miss{Hosts: []string{name}})
	case question.Type == dnsmessage.TypeA:
		address, ok := d.standIn(name)
		if !ok {
			reply.RCode = dnsmessage.RCodeServerFailure
			break
		}
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	packed, _ := reply.Pack() // a name that cannot be written gets no reply
	return packed
}

// standIn returns a name's address, unless all are taken.
func (d *Direct) standIn(name string) (netip.Addr, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if address, ok := d.addresses[name]; ok {
		return address, true
	}
	if d.names == nil {
		d.names, d.addresses, d.last = map[netip.Addr]string{}, map[string]netip.Addr{}, standIns.Addr()
	}
	if !standIns.Contains(d.last.Next()) {
		return netip.Addr{}, false
	}
	d.last = d.last.Next()
	d.names[d.last], d.addresses[name] = name, d.last
	return d.last, true
}

// hostsAt returns all that a command may mean by an address: the name that it stands in for,
// or else itself and its names in the hosts file.
func (d *Direct) hostsAt(address netip.Addr) []string {
	d.mu.Lock()
	name, ok := d.names[address]
	d.mu.Unlock()
	if ok {
		return []string{name}
	}
	table, _ := os.ReadFile(hostsFile) // localhost has its meaning without one
	return append(namesIn(string(table)+"\n127.0.0.1 localhost\n::1 localhost", address), address.String())
}

// namesIn returns an address's names in the text of a hosts file.
func namesIn(table string, address netip.Addr) (names []string) {
	for line := range strings.Lines(table) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(strings.ToLower(line))
		if len(fields) < 2 {
			continue
		}
		if listed, err := netip.ParseAddr(fields[0]); err == nil && listed.Unmap() == address {
			for _, name := range fields[1:] {
				names = append(names, strings.TrimSuffix(name, "."))
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !isHost(name) })
}
