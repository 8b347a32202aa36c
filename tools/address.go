package tools

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/egress"
)

// entry returns the narrowest entry of a network scope that lists the address.
func (ad Address) entry() string {
	if (ad.Port == 80 || ad.Port == 443) && !strings.Contains(ad.Host, ":") {
		return ad.Host
	}
	return net.JoinHostPort(ad.Host, strconv.Itoa(ad.Port))
}

func parseEntry(entry string) Address {
	host, port, err := net.SplitHostPort(entry)
	if err != nil {
		return Address{strings.Trim(entry, "[]"), 443}
	}
	number, _ := strconv.Atoi(port) // no layer lists port 0
	return Address{host, number}
}

func (r *decision) unreachable(ad Address) *jobctx.Verdict {
	for _, l := range r.layers {
		if listed, _ := l.Scopes.Reaches(ad.Host, ad.Port); !listed {
			return l.outOfScope("network", ad.entry(), ad.entry())
		}
	}
	if ip := net.ParseIP(ad.Host); r.access(ad) != egress.Private &&
		(ad.Host == "localhost" || ip != nil && (!ip.IsGlobalUnicast() || ip.IsPrivate())) {
		return r.privateAddress(ad)
	}
	return nil
}

func (r *decision) privateAddress(ad Address) *jobctx.Verdict {
	lacking := jobctx.Layer{Name: jobctx.JobLayer}
	for _, l := range slices.Backward(r.layers) {
		if _, exactly := l.Scopes.Reaches(ad.Host, ad.Port); !exactly && l.Role() == jobctx.JobLayer {
			lacking = l.Layer
		}
	}
	v := outOfScope(lacking.Name, "network", ad.entry(), "")
	v.Reason = ad.entry() + " is a private address, which only an entry of the job's without a wildcard reaches"
	return new(lacking.Attribute(*v))
}

func (r *decision) access(ad Address) egress.Access {
	if r.offline != nil {
		return egress.Refused
	}
	// A private address must be named by the job and by each of its ancestors.
	access := egress.Private
	for _, l := range r.layers {
		listed, exactly := l.Scopes.Reaches(ad.Host, ad.Port)
		if !listed {
			return egress.Refused
		}
		if !exactly && l.Role() == jobctx.JobLayer {
			access = egress.Public
		}
	}
	return access
}

// lists reports whether the call may reach some port of a host.
func (r *decision) lists(host string) bool {
	for _, l := range r.layers {
		for _, entry := range l.Scopes.Network { // a port that all layers list is the web's, or one of them names it
			if r.access(Address{host, parseEntry(entry).Port}) != egress.Refused {
				return true
			}
		}
	}
	return false
}
