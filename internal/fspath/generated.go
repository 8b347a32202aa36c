package fspath

import (
	"io/fs"
	"path"
	"slices"
)

var notSources = []string{
	".git", ".hg", ".svn", "node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache",
	".tox", ".venv",
}

// Generated reports whether a folder holds a repository, dependencies or a cache.
// It tells by the name, or by the mark that Python and Cargo leave in theirs.
func Generated(files fs.FS, dir string) bool {
	has := func(name string) bool {
		_, err := fs.Lstat(files, path.Join(dir, name))
		return err == nil
	}
	return slices.Contains(notSources, path.Base(dir)) || has("pyvenv.cfg") || has("CACHEDIR.TAG")
}
