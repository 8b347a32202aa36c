package sandbox

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit-run/remit/tools/internal/sandbox/internal/supervisor"
)

// mounts lays the view out as a root file system, parents first.
func (v *view) mounts() ([]supervisor.Place, error) {
	// These replace the host's folders, so a scope above them stops short.
	// /run is where the host's services keep their sockets.
	own := map[string]supervisor.Kind{
		"/proc": supervisor.Processes, "/dev": supervisor.Empty, "/dev/pts": supervisor.Terminals,
		"/dev/shm": supervisor.Private, "/tmp": supervisor.Private, "/run": supervisor.Empty,
	}
	for _, dir := range []string{"/tmp", "/dev/shm"} {
		switch v.access(dir, "/dev") {
		case writable:
			v.grants[dir] = writable
			delete(own, dir)
		case readable: // show the host's files, but leave room for the command's
			delete(v.grants, dir)
			for _, path := range children(dir, fileOrFolder) {
				if !v.conceals(path, nil) {
					v.grants[path] = max(v.grants[path], readable)
				}
			}
		case unreachable:
		}
	}
	if v.grants["/run"] != unreachable || v.grants["/"] == unreachable || !isDir("/run") {
		delete(own, "/run")
	}
	barriers := slices.Collect(maps.Keys(own))
	pinned, err := v.pins(barriers)
	if err != nil {
		return nil, err
	}
	links := maps.Clone(v.links)
	maps.Copy(links, deviceLinks)

	paths := slices.Concat([]string{"/", "/sys"}, barriers, devices, pinned, v.guarded(), v.subFolders())
	paths = slices.AppendSeq(slices.AppendSeq(paths, maps.Keys(v.grants)), maps.Keys(links))
	var stubs []string
	for path := range v.grants {
		// The folders that lead to a scope in /tmp are read-only, so that a
		// write beside the scope fails as it would anywhere else.
		if rest, ok := strings.CutPrefix(path, "/tmp/"); ok {
			top, _, _ := strings.Cut(rest, "/")
			stubs = append(stubs, "/tmp/"+top)
		}
	}
	paths = append(paths, stubs...)
	slices.Sort(paths)

	var places []supervisor.Place
	placed := map[string]supervisor.Kind{}
	for _, path := range slices.Compact(paths) {
		above := inherited(placed, path)
		onHost := above == supervisor.ReadOnly || above == supervisor.Writable
		place := supervisor.Place{Path: path, Kind: mountKinds[v.access(path, barriers...)]}
		if kind, ok := own[path]; ok {
			place.Kind, place.Guard = kind, true
		} else if slices.Contains(devices, path) {
			place.Kind = supervisor.Device
		} else if target, ok := links[path]; ok {
			if !onHost {
				places = append(places, supervisor.Place{Path: path, Kind: supervisor.Link, Target: target})
			}
			continue
		} else {
			place.Guard = path == "/" || above == supervisor.Writable || place.Kind == supervisor.Empty
			needed := place.Kind != above && (onHost || place.Kind != supervisor.Empty || slices.Contains(stubs, path))
			if path != "/" && (!needed && !slices.Contains(pinned, path) || !exists(path)) {
				continue
			}
		}
		placed[path] = place.Kind
		places = append(places, place)
	}
	return places, nil
}

var mountKinds = [...]supervisor.Kind{unreachable: supervisor.Empty, readable: supervisor.ReadOnly, writable: supervisor.Writable}

// pins returns the folders above guarded paths that a command could rename.
// Each becomes a mount point, which cannot be renamed.
func (v *view) pins(barriers []string) (pinned []string, err error) {
	for _, path := range v.guarded() {
		nearest := !exists(path)
		for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
			if !exists(dir) {
				continue
			}
			if nearest && v.access(dir, barriers...) == writable {
				return nil, &UnenforceableError{
					Reason: fmt.Sprintf("%s is reserved for Remit but does not exist, and a write scope could create it", path),
					Remedy: "create it, or narrow the scope",
				}
			}
			nearest = false
			if v.access(filepath.Dir(dir), barriers...) == writable {
				pinned = append(pinned, dir)
			}
		}
	}
	return pinned, nil
}

// inherited returns the kind of the nearest mount above a path.
func inherited(placed map[string]supervisor.Kind, path string) supervisor.Kind {
	for path != "/" {
		path = filepath.Dir(path)
		if kind, ok := placed[path]; ok {
			return kind
		}
	}
	return supervisor.Empty
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
