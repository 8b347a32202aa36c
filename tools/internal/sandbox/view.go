package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

type access int

const (
	unreachable access = iota
	readable
	writable
)

// A view is a command's file scopes, checked against the disk. Its paths are
// all real. Each mechanism derives its own set-up from it.
type view struct {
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
	v := &view{grants: map[string]access{}, links: map[string]string{}}
	disk := resolver{}
	guardLinks := map[string]string{}
	guard := func(paths []string) (reals []string) {
		for _, path := range paths {
			real, _ := disk.resolve(path, guardLinks)
			reals = append(reals, real)
		}
		return reals
	}
	v.hidden, v.frozenDirs = guard(c.Hidden), guard(c.FrozenDirs)
	v.frozen = guard(slices.Concat(c.Frozen, linkedFiles(v.frozenDirs)))

	for level, paths := range [...][]string{readable: c.Read, writable: c.Write} {
		for _, path := range paths {
			path = filepath.Clean(path)
			if real, exists := disk.resolve(path, nil); exists && real == path && !v.conceals(path, c.Own) && !kernelOwned(path) {
				v.grants[path] = access(level)
				v.scopes = append(v.scopes, path)
			}
		}
	}
	for link := range guardLinks {
		if v.access(filepath.Dir(link)) == writable {
			return nil, &UnenforceableError{
				Reason: fmt.Sprintf("the symbolic link %s leads to Remit's own files, and a write scope could replace it", link),
				Remedy: "give Remit the real path, or narrow the scope",
			}
		}
	}
	for _, path := range slices.Concat(systemPaths(), c.Toolchains) {
		v.addToolchain(disk, path)
	}
	return v, nil
}

func (v *view) addToolchain(disk resolver, path string) {
	links := map[string]string{}
	real, exists := disk.resolve(path, links)
	if !filepath.IsAbs(path) || !exists || v.conceals(real, nil) || kernelOwned(real) {
		return
	}
	for link := range links {
		if v.access(filepath.Dir(link)) == writable || v.conceals(link, nil) {
			return // a job may have planted it
		}
	}
	maps.Copy(v.links, links)
	v.grants[real] = max(v.grants[real], readable)
}

// kernelOwned reports the paths that no scope changes the treatment of.
func kernelOwned(path string) bool {
	return within(path, "/proc") || within(path, "/dev") && !within(path, "/dev/shm")
}

// conceals reports whether a path lies in a hidden folder and is not the job's own.
func (v *view) conceals(path string, own []string) bool {
	return slices.ContainsFunc(v.hidden, func(hidden string) bool {
		return within(path, hidden) && !slices.ContainsFunc(own, func(own string) bool {
			own = filepath.Clean(own)
			return own != hidden && within(own, hidden) && within(path, own)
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
	return within(path, "/sys") || slices.Contains(v.frozenDirs, path) ||
		slices.ContainsFunc(v.frozen, func(frozen string) bool { return within(path, frozen) }) ||
		slices.Contains(v.frozenDirs, filepath.Dir(path)) && !isDir(path)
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
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.IsDir()
	})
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

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// within reports whether path is dir or lies below it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// A resolver follows symbolic links, and asks the disk once for each name.
type resolver map[string]entry

type entry struct {
	exists bool
	target string // of a link
}

// resolve returns the real form of a path, and notes in links, if that is not
// nil, each link on the way.
func (r resolver) resolve(path string, links map[string]string) (real string, exists bool) {
	const maxLinks = 40
	real, exists = "/", true
	for rest, followed := path, 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(real, name)
		found, known := r[next]
		if !known {
			target, err := os.Readlink(next)
			found = entry{exists: err == nil || errors.Is(err, syscall.EINVAL), target: target}
			r[next] = found
		}
		if found.target == "" {
			real, exists = next, exists && found.exists
			continue
		}
		if followed++; followed > maxLinks {
			return next, false
		}
		if links != nil {
			links[next] = found.target
		}
		if rest = found.target + "/" + rest; filepath.IsAbs(found.target) {
			real = "/"
		}
	}
	return real, exists
}
