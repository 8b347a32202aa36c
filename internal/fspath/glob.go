package fspath

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// CheckGlob reports a glob that could match no path below a folder.
func CheckGlob(glob string) error {
	if strings.TrimSpace(glob) == "" || path.IsAbs(glob) || slices.Contains(strings.Split(glob, "/"), "..") {
		return fmt.Errorf("%q is not a glob within the workspace: write one such as *_test.go or tests/**", glob)
	}
	if strings.ContainsAny(glob, "{}") {
		return fmt.Errorf("the glob %q has braces, which are not expanded: write one glob for each choice", glob)
	}
	if _, err := path.Match(glob, ""); err != nil {
		return fmt.Errorf("the glob %q: %w", glob, err)
	}
	return nil
}

// MatchGlob reports whether a glob matches a relative path or a folder above it.
// ** stands for any folders, and a glob with no slash before its end matches at any depth.
func MatchGlob(glob, name string) bool {
	if !strings.Contains(strings.TrimSuffix(glob, "/"), "/") {
		glob = "**/" + glob
	}
	return matchNames(strings.Split(path.Clean(glob), "/"), strings.Split(name, "/"))
}

func matchNames(glob, names []string) bool {
	switch {
	case len(glob) == 0:
		return true
	case len(names) == 0:
		return false
	case glob[0] == "**":
		return matchNames(glob[1:], names) || matchNames(glob, names[1:])
	}
	matched, _ := path.Match(glob[0], names[0]) // CheckGlob reports a bad one
	return matched && matchNames(glob[1:], names[1:])
}
