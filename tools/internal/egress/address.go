package egress

import (
	"net/netip"
	"slices"
	"strings"
)

// special are the ranges that are not the public internet, beyond those that
// netip knows.
var special = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT and overlay networks
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host services
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("2001::/32"), // Teredo
}

var (
	global6   = netip.MustParsePrefix("2000::/3")
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

// isPublic judges an IPv6 address that wraps an IPv4 one by the latter.
func isPublic(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	switch raw := address.As16(); {
	case nat64.Contains(address):
		address = netip.AddrFrom4([4]byte(raw[12:]))
	case sixToFour.Contains(address):
		address = netip.AddrFrom4([4]byte(raw[2:6]))
	case address.Is6() && !global6.Contains(address):
		return false
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!slices.ContainsFunc(special, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

// looksPrivate reports what can be told without a lookup. It includes names
// that end in a number, such as 0x7f.1, which some resolvers read as addresses.
func looksPrivate(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return !isPublic(address)
	}
	last := host[strings.LastIndexByte(host, '.')+1:]
	return last == "localhost" || strings.HasPrefix(last, "0x") || strings.Trim(last, "0123456789") == ""
}
