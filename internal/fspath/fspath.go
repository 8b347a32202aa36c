// Package fspath compares paths by their text, without reading the disk.
package fspath

import "strings"

// Within reports whether path is root or lies below it. Both are clean and absolute.
func Within(root, path string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && root != "" && (rest == "" || rest[0] == '/' || root == "/")
}
