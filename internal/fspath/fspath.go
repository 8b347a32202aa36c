// Package fspath has what several packages need to know of paths, and of the files in a workspace.
package fspath

import "strings"

// Within reports whether path is root or lies below it, by their text alone. Both are clean and absolute.
func Within(root, path string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && root != "" && (rest == "" || rest[0] == '/' || root == "/")
}
