// Package realpath resolves paths before a decision and opens exactly those
// paths after it, so that a link made in between leads nowhere.
package realpath

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const maxLinks = 40

// Resolve returns the absolute path without links that path names, starting at
// dir. Parts that do not exist yet are kept, also behind a dangling link.
func Resolve(dir, path string) (string, error) {
	if strings.ContainsRune(path, 0) {
		return "", fmt.Errorf("the path %q holds a NUL", path)
	}
	if !filepath.IsAbs(path) {
		path = dir + "/" + path // not Join, which would take ".." before the link that it follows
	}
	trace := Resolver{}.Trace(path)
	if trace.Looped {
		return "", fmt.Errorf("the path %s has too many links; look for one that leads back to itself", path)
	}
	return trace.Real, nil
}

// A Resolver follows links. It asks the disk once for each name, so its answers
// agree with each other even while the disk changes.
type Resolver map[string]entry

type entry struct {
	exists bool
	target string // of a link
}

func (r Resolver) look(path string) entry {
	found, known := r[path]
	if !known {
		target, err := os.Readlink(path)
		found = entry{exists: err == nil || errors.Is(err, syscall.EINVAL), target: target}
		r[path] = found
	}
	return found
}

// Exists reports whether a clean path names anything, be it a dangling link.
func (r Resolver) Exists(path string) bool { return r.look(path).exists }

// A Trace says where a path leads, and by which links.
type Trace struct {
	Real   string
	Exists bool
	Links  map[string]string // each link on the way, with its target
	Looped bool              // there were too many links, and Real is the one not followed
}

// Trace follows an absolute path. Parts that do not exist are kept.
func (r Resolver) Trace(path string) Trace {
	t := Trace{Real: "/", Exists: true, Links: map[string]string{}}
	for rest, followed := path, 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(t.Real, name)
		found := r.look(next)
		if found.target == "" {
			t.Real, t.Exists = next, t.Exists && found.exists
			continue
		}
		followed++
		if followed > maxLinks {
			return Trace{Real: next, Links: t.Links, Looped: true}
		}
		t.Links[next] = found.target
		rest = found.target + "/" + rest
		if filepath.IsAbs(found.target) {
			t.Real = "/"
		}
	}
	return t
}
