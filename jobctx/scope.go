package jobctx

import (
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/remit-run/remit/internal/fspath"
)

// Reads reports whether evaluated scopes let a real path be read.
func (s Scopes) Reads(path string) bool { return holds(s.Read, path) }

// Writes reports whether evaluated scopes let a real path be changed. What cannot be read cannot be written.
func (s Scopes) Writes(path string) bool { return holds(s.Write, path) && s.Reads(path) }

// Connects reports whether evaluated scopes let a command connect to the unix socket at a real path.
func (s Scopes) Connects(path string) bool { return holds(s.Sockets, path) }

// Uses reports whether the scopes name a secret.
func (s Scopes) Uses(secret string) bool {
	return slices.Contains(s.Secrets, secret) || slices.Contains(s.Secrets, Everything)
}

// Reaches reports whether the scopes list a host and port, and whether an entry without a wildcard does.
func (s Scopes) Reaches(host string, port int) (listed, exactly bool) {
	host = canonicalHost(host)
	for _, entry := range s.Network {
		if entry == Everything {
			listed = true
			continue
		}
		name, ports, err := net.SplitHostPort(entry)
		if err != nil {
			name, ports = entry, ""
		}
		if ports != strconv.Itoa(port) && (ports != "" || port != 80 && port != 443) {
			continue
		}
		name = canonicalHost(name)
		if domain, wild := strings.CutPrefix(name, "*"); wild {
			listed = listed || domain == "" || strings.HasPrefix(domain, ".") && strings.HasSuffix(host, domain)
		} else if name == host && name != Packages {
			return true, true
		}
	}
	return listed, false
}

func canonicalHost(host string) string {
	return strings.TrimSuffix(strings.ToLower(strings.Trim(host, "[]")), ".")
}

func holds(roots []string, path string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return root == Everything || fspath.Within(root, path) })
}

func underWorkspace(paths []string, workspace string) []string {
	out := make([]string, len(paths))
	for i, path := range paths {
		out[i] = path
		if path != Everything && !filepath.IsAbs(path) {
			out[i] = filepath.Join(workspace, path)
		}
	}
	return out
}
