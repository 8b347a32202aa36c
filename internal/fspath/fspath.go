// Package fspath has what several packages need to know of paths, and of the files in a workspace.
package fspath

import (
	"os"
	"strings"
)

// Within reports whether path is root or lies below it, by their text alone. Both are clean and absolute.
func Within(root, path string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && root != "" && (rest == "" || rest[0] == '/' || root == "/")
}

// IsDir reports whether a path leads to a folder.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
