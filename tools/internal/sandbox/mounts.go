package sandbox

import (
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/tools/internal/sandbox/internal/supervisor"
)

// mounts lays the view out as a root file system, parents first.
func (v *view) mounts() ([]supervisor.Place, error) {
	own := v.ownMounts()
	barriers := slices.Collect(maps.Keys(own))
	pinned, err := v.pins(barriers)
	if err != nil {
		return nil, err
	}
	links := maps.Clone(v.links)
	maps.Copy(links, deviceLinks)
	stubs := v.stubs()

	paths := slices.Concat([]string{"/", "/sys"}, barriers, devices, pinned, v.guarded(), v.subFolders())
	for _, more := range []iter.Seq[string]{maps.Keys(v.grants), maps.Keys(links), maps.Keys(stubs)} {
		paths = slices.AppendSeq(paths, more)
	}
	slices.Sort(paths)

	var places []supervisor.Place
	placed := map[string]supervisor.Kind{}
	for _, path := range slices.Compact(paths) {
		above := inherited(placed, path)
		place := supervisor.Place{
			Path: path, Kind: mountKinds[v.access(path, barriers...)],
			OnHost: above == supervisor.ReadOnly || above == supervisor.Writable,
		}
		ownKind, isOwn := own[path]
		target, isLink := links[path]
		switch {
		case path == "/":
			place.Guard = true
		case isOwn:
			place.Kind, place.Guard = ownKind, true
		case slices.Contains(devices, path):
			place.Kind = supervisor.Device
		case isLink:
			if !place.OnHost { // or the host's own link shows
				places = append(places, supervisor.Place{Path: path, Kind: supervisor.Link, Target: target})
			}
			continue
		default:
			// What is unreachable needs covering only where the host's files would show.
			needless := place.Kind == above || place.Kind == supervisor.Empty && !place.OnHost && !stubs[path]
			if needless && !slices.Contains(pinned, path) || !v.disk.Exists(path) {
				continue
			}
			place.Guard = above == supervisor.Writable || place.Kind == supervisor.Empty
		}
		placed[path] = place.Kind
		places = append(places, place)
	}
	return places, nil
}

// ownMounts returns the sandbox's own folders. They replace the host's, so a
// scope above them stops short. Where a scope covers a temporary folder, the
// grants are adjusted to show it all the same.
func (v *view) ownMounts() map[string]supervisor.Kind {
	own := map[string]supervisor.Kind{
		"/proc": supervisor.Processes, "/dev": supervisor.Empty, "/dev/pts": supervisor.Terminals,
		"/dev/shm": supervisor.Private, "/tmp": supervisor.Private,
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
	// The host's services keep their sockets in /run, so a scope of "/" leaves it out.
	if v.grants["/"] != unreachable && v.grants["/run"] == unreachable && fspath.IsDir("/run") {
		own["/run"] = supervisor.Empty
	}
	return own
}

// stubs returns the entries of /tmp that lead to a grant. They are read-only,
// so that a write beside a scope fails as it would anywhere else.
func (v *view) stubs() map[string]bool {
	stubs := map[string]bool{}
	for path := range v.grants {
		if rest, ok := strings.CutPrefix(path, "/tmp/"); ok {
			top, _, _ := strings.Cut(rest, "/")
			stubs["/tmp/"+top] = true
		}
	}
	return stubs
}

var mountKinds = [...]supervisor.Kind{
	unreachable: supervisor.Empty, readable: supervisor.ReadOnly, writable: supervisor.Writable,
}

// pins returns the folders above guarded paths that a command could rename.
// Each becomes a mount point, which cannot be renamed.
func (v *view) pins(barriers []string) (pinned []string, err error) {
	for _, path := range v.guarded() {
		nearest := !v.disk.Exists(path)
		for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
			if !v.disk.Exists(dir) {
				continue
			}
			if nearest && v.access(dir, barriers...) == writable {
				return nil, &UnenforceableError{
					Reason: fmt.Sprintf(
						"%s is reserved for Remit but does not exist, and a write scope could create it", path),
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
