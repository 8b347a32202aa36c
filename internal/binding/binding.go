// Package binding says where a secret that commands cannot read may be used: at some hosts over HTTPS,
// or as an SSH key for the hosts of a known-hosts file.
package binding

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/publicsuffix"

	"github.com/remit-run/remit/internal/distinct"
)

const maxHosts = 100

// A Binding limits a secret's use. The zero value is that of a plain secret, whose value a command gets.
type Binding struct {
	// Hosts are host, *.domain or either with :port. An entry without a port stands for every port.
	Hosts []string `json:"hosts,omitzero" doc:"The only hosts that the value is sent to. Commands get a placeholder."`
	// SSH is set if the value is a private key. KnownHosts is then the text of a known-hosts file.
	SSH        bool   `json:"ssh,omitzero" doc:"The value is an SSH key, which commands use through an agent."`
	KnownHosts string `json:"known_hosts,omitzero" doc:"The text of a known-hosts file, for an SSH key."`
}

// A Secret is a value with its binding.
type Secret struct {
	Name, Value string
	Binding
}

// Plain reports whether a command may be given the value.
func (b Binding) Plain() bool { return len(b.Hosts) == 0 && !b.SSH }

// Placeholder is what a command gets in place of a bound secret. It is the same in every job,
// so that a git remote or a settings file that holds it keeps working.
func Placeholder(name string) string { return "remit-bound-" + name + "-placeholder" }

// Checked returns the secret with its hosts in one spelling, or says what keeps it from being used.
func (s Secret) Checked() (Secret, error) {
	switch {
	case s.SSH && len(s.Hosts) > 0:
		return s, errors.New("an SSH key takes its hosts from --known-hosts: leave out --host")
	case s.SSH:
		_, err := s.Key()
		return s, err
	case s.KnownHosts != "":
		return s, errors.New("known hosts are for an SSH key: add --ssh")
	case len(s.Hosts) > maxHosts:
		return s, fmt.Errorf("a secret can be bound to %d hosts at most: cover several with *.domain", maxHosts)
	case len(s.Hosts) > 0 && !httpguts.ValidHeaderFieldValue(s.Value):
		return s, errors.New("a bound secret goes into a request's header, so it must be one line of text")
	}
	var hosts []string
	for _, entry := range s.Hosts {
		entry, err := checkHost(entry)
		if err != nil {
			return s, err
		}
		hosts = append(hosts, entry)
	}
	s.Hosts = distinct.Sorted(hosts)
	return s, nil
}

var hostName = regexp.MustCompile(`^(\*\.)?[a-z0-9_][a-z0-9_-]*(\.[a-z0-9_-]+)*$`)

func checkHost(entry string) (string, error) {
	host, port := split(strings.ToLower(entry))
	host = strings.TrimSuffix(host, ".")
	domain, wild := strings.CutPrefix(host, "*.")
	suffix, official := publicsuffix.PublicSuffix(domain)
	shared := wild && suffix == domain && (official || strings.Contains(domain, "."))
	if shared || host != "" && strings.Trim(host, "*.") == "" {
		return "", fmt.Errorf("%.80q would bind the secret to anyone's host: name each host, or a domain of your own, "+
			"as in *.example.com", entry)
	}
	_, notAddress := netip.ParseAddr(host)
	number, badPort := strconv.ParseUint(port, 10, 16)
	if notAddress != nil && !hostName.MatchString(host) || port != "" && (badPort != nil || number == 0) {
		return "", fmt.Errorf("%.80q is not host, *.domain or host:port: write it in ASCII, with no scheme or path",
			entry)
	}
	if port == "" {
		return host, nil
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

func split(entry string) (host, port string) {
	host, port, err := net.SplitHostPort(entry)
	if err != nil {
		return strings.Trim(entry, "[]"), ""
	}
	return host, port
}

// Covers reports whether the secret is bound to a port of a lower-case host.
func (b Binding) Covers(host string, port int) bool {
	return slices.ContainsFunc(b.Hosts, func(entry string) bool {
		name, ports := split(entry)
		domain, wild := strings.CutPrefix(name, "*")
		return (ports == "" || ports == strconv.Itoa(port)) && (name == host || wild && strings.HasSuffix(host, domain))
	})
}

// CoversUnencrypted reports whether the secret may go to a port over plain HTTP.
// That takes an entry for that very port of loopback.
func (b Binding) CoversUnencrypted(host string, port int) bool {
	return (host == "localhost" || net.ParseIP(host).IsLoopback()) &&
		slices.Contains(b.Hosts, net.JoinHostPort(host, strconv.Itoa(port)))
}
