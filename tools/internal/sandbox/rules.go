package sandbox

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/tools/internal/realpath"
	"github.com/remit-run/remit/tools/internal/sandbox/internal/supervisor"
)

// privateTmp names a command's TMPDIR. It is short because programs put unix
// sockets in it.
func privateTmp() string {
	dir := realpath.Resolver{}.Trace(os.TempDir()).Real
	return filepath.Join(dir, "remit-"+rand.Text()[:10])
}

// rules lays the view out for Landlock, which can grant a tree but cannot
// take a part of it back.
func (v *view) rules(tmp string) ([]supervisor.Place, error) {
	places := []supervisor.Place{
		{Path: tmp, Kind: supervisor.Writable, Guard: true}, {Path: "/proc", Kind: supervisor.ReadOnly},
	}
	for _, path := range devices {
		places = append(places, supervisor.Place{Path: path, Kind: supervisor.Device})
	}
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(v.grants)), v.subFolders()) {
		if v.access(path) == writable {
			if inside, ok := below(path, append(v.guarded(), "/dev")); ok {
				return nil, overlapError("write", path, inside)
			}
			places = append(places, supervisor.Place{Path: path, Kind: supervisor.Writable})
			continue
		}
		if inside, ok := below(path, v.hidden); ok && path != "/" && slices.Contains(v.scopes, path) {
			return nil, overlapError("read", path, inside)
		}
		places = append(places, readAround(path, slices.Concat(v.hidden, []string{"/dev"}))...)
	}
	return places, nil
}

// readAround grants a tree less the excluded paths, by granting their
// siblings. The folders above an excluded path can then not be listed.
func readAround(path string, excluded []string) (places []supervisor.Place) {
	if slices.Contains(excluded, path) {
		return nil
	}
	if _, ok := below(path, excluded); !ok {
		return []supervisor.Place{{Path: path, Kind: supervisor.ReadOnly}}
	}
	for _, child := range children(path, fileOrFolder) {
		places = append(places, readAround(child, excluded)...)
	}
	return places
}

// below returns the first of paths that lies in dir.
func below(dir string, paths []string) (string, bool) {
	for _, path := range paths {
		if fspath.Within(dir, path) {
			return path, true
		}
	}
	return "", false
}

func overlapError(scope, path, inside string) error {
	return &UnenforceableError{
		Reason: fmt.Sprintf("the %s scope %s contains %s, which jobs must not reach, and Landlock cannot leave it out",
			scope, path, inside),
		Remedy: "narrow the scope or workspace, move that path out of it, " +
			"or allow user namespaces (`remit doctor` says how)",
	}
}
