package sandbox

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/tools/internal/realpath"
)

// An access is what a command may do at a path. Each level includes the one before.
type access int

const (
	unreachable access = iota
	readable
	writable
)

// A view is a command's file scopes, checked against the disk. Its paths are
// all real. Each mechanism derives its own set-up from it.
type view struct {
	disk                       realpath.Resolver
	grants                     map[string]access
	scopes                     []string          // the grants that the job asked for
	links                      map[string]string // those that lead to toolchains, with their targets
	hidden, frozen, frozenDirs []string
}

func newView(c Command) (*view, error) {
	for _, path := range slices.Concat(c.Read, c.Write, c.Hidden, c.Own, c.Frozen, c.FrozenDirs) {
		if !filepath.IsAbs(path) {
			return nil, fmt.Errorf("confine a command: %q is not an absolute path", path)
		}
	}
	v := &view{disk: systemDisk(), grants: map[string]access{}, links: map[string]string{}}
	guardLinks := map[string]string{}
	guard := func(paths []string) (reals []string) {
		for _, path := range paths {
			trace := v.disk.Trace(path)
			maps.Copy(guardLinks, trace.Links)
			reals = append(reals, trace.Real)
		}
		return reals
	}
	v.hidden, v.frozenDirs = guard(c.Hidden), guard(c.FrozenDirs)
	v.frozen = guard(slices.Concat(c.Frozen, linkedFiles(v.frozenDirs)))

	for _, path := range c.Read {
		v.addScope(path, readable, c.Own)
	}
	for _, path := range c.Write {
		v.addScope(path, writable, c.Own)
	}
	for link := range guardLinks {
		if v.access(filepath.Dir(link)) == writable {
			return nil, &UnenforceableError{
				Reason: fmt.Sprintf(
					"the symbolic link %s leads to Remit's own files, and a write scope could replace it", link),
				Remedy: "give Remit the real path, or narrow the scope",
			}
		}
	}
	return v, nil
}

// addToolchains makes readable what the command needs besides its scopes.
func (v *view) addToolchains(c Command) {
	for _, path := range slices.Concat(systemPaths(), c.Toolchains) {
		v.addToolchain(path)
	}
	for _, path := range c.Sockets { // some programs look for a socket before they connect to it
		if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSocket != 0 {
			v.addToolchain(path)
		}
	}
}

// addScope grants a path only if it is still the real one that was decided on.
func (v *view) addScope(path string, level access, own []string) {
	path = filepath.Clean(path)
	if trace := v.disk.Trace(path); trace.Exists && trace.Real == path && !v.conceals(path, own) && !kernelOwned(path) {
		v.grants[path] = max(v.grants[path], level)
		v.scopes = append(v.scopes, path)
	}
}

// addToolchain makes readable what a path leads to, with the links on the way.
func (v *view) addToolchain(path string) {
	trace := v.disk.Trace(path)
	if !filepath.IsAbs(path) || !trace.Exists || v.conceals(trace.Real, nil) || kernelOwned(trace.Real) {
		return
	}
	for link := range trace.Links {
		if v.access(filepath.Dir(link)) == writable || v.conceals(link, nil) {
			return // a job may have planted it
		}
	}
	maps.Copy(v.links, trace.Links)
	v.grants[trace.Real] = max(v.grants[trace.Real], readable)
}

// kernelOwned reports the paths that no scope changes the treatment of.
func kernelOwned(path string) bool {
	return fspath.Within("/proc", path) || fspath.Within("/dev", path) && !fspath.Within("/dev/shm", path)
}

// conceals reports whether a path lies in a hidden folder and is not the job's own.
func (v *view) conceals(path string, own []string) bool {
	return slices.ContainsFunc(v.hidden, func(hidden string) bool {
		return fspath.Within(hidden, path) && !slices.ContainsFunc(own, func(own string) bool {
			own = filepath.Clean(own)
			return own != hidden && fspath.Within(hidden, own) && fspath.Within(own, path)
		})
	})
}

// access returns what may be done at a path. Grants do not reach down through
// a hidden path or one of the further barriers.
func (v *view) access(path string, barriers ...string) access {
	level := unreachable
	for dir := path; ; dir = filepath.Dir(dir) {
		level = max(level, v.grants[dir])
		if dir == "/" || slices.Contains(v.hidden, dir) || slices.Contains(barriers, dir) {
			break
		}
	}
	if level == writable && v.isFrozen(path) {
		return readable
	}
	return level
}

func (v *view) isFrozen(path string) bool {
	return fspath.Within("/sys", path) || slices.Contains(v.frozenDirs, path) ||
		slices.ContainsFunc(v.frozen, func(frozen string) bool { return fspath.Within(frozen, path) }) ||
		slices.Contains(v.frozenDirs, filepath.Dir(path)) && !fspath.IsDir(path)
}

// guarded returns every path that a scope must not move or replace.
func (v *view) guarded() []string { return slices.Concat(v.hidden, v.frozen, v.frozenDirs) }

// subFolders returns the writable folders directly in the frozen ones.
func (v *view) subFolders() (paths []string) {
	for _, dir := range v.frozenDirs {
		for _, path := range children(dir, fs.FileMode.IsDir) {
			if v.access(path) == writable {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// linkedFiles returns the links to files in dirs. To change what such a link
// leads to would be to change a file of the folder.
func linkedFiles(dirs []string) (paths []string) {
	for _, dir := range dirs {
		paths = append(paths, children(dir, func(mode fs.FileMode) bool { return mode&fs.ModeSymlink != 0 })...)
	}
	return slices.DeleteFunc(paths, fspath.IsDir)
}

func children(dir string, keep func(fs.FileMode) bool) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if keep(entry.Type()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func fileOrFolder(mode fs.FileMode) bool { return mode.IsDir() || mode.IsRegular() }
