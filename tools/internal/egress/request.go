package egress

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/remit-run/remit/jobctx"
)

// Canonicalise gives a URL one spelling, so that "..", letter case or a default port cannot slip past a pattern.
func Canonicalise(u *url.URL) error {
	host, port := strings.ToLower(u.Hostname()), Port(u)
	if ascii, err := idna.Lookup.ToASCII(host); err == nil {
		host = ascii
	}
	host = strings.TrimRight(host, ".") // only now, since other characters become dots too
	if u.Scheme != "http" && u.Scheme != "https" || host == "" {
		return fmt.Errorf("%q is not an http or https URL with a host", u.Redacted())
	}
	if port < 1 || port > 65535 {
		return fmt.Errorf("%q has no valid port", u.Redacted())
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	u.Host = host
	if port != defaultPorts[u.Scheme] {
		u.Host += ":" + strconv.Itoa(port)
	}
	u.Fragment, u.RawFragment = "", ""
	if segments := strings.Split(u.Path, "/"); slices.Contains(segments, "..") || slices.Contains(segments, ".") {
		u.Path, u.RawPath = cleanPath(u.Path), ""
	}
	return nil
}

func cleanPath(p string) string {
	clean := path.Clean("/" + p)
	if strings.HasSuffix(p, "/") && clean != "/" {
		clean += "/"
	}
	return clean
}

var defaultPorts = map[string]int{"http": 80, "https": 443}

// Port returns the port that a URL leads to.
func Port(u *url.URL) int {
	port := defaultPorts[u.Scheme]
	if u.Port() != "" {
		port, _ = strconv.Atoi(u.Port()) // out of range either way
	}
	return port
}

// Subject returns what rules on http are matched against, for a request with a canonical URL.
func Subject(method string, target *url.URL) jobctx.Subject {
	u := *target
	u.User = nil
	text := method + " " + u.String()
	// A server may decode the path and merge its slashes, so a deny sees it that way too.
	decoded := method + " " + u.Scheme + "://" + u.Host + strings.ToValidUTF8(cleanPath(u.Path), "?")
	return jobctx.Subject{Text: text, Source: text, Aliases: []string{decoded}}
}
