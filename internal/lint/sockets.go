package lint

import (
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/remit-run/remit/jobctx"
)

var (
	engineSocket = regexp.MustCompile(
		`/(docker|dockershim|cri-dockerd|podman|containerd|crio|buildkitd)\.sock$|/(lxd|incus)/unix\.socket$`)
	engineFolder = regexp.MustCompile(
		`^/$|^/var$|^(/var)?/run(/user(/\d+)?)?$|/(\.?docker|podman|containerd|crio|buildkit|lxd|incus)$`)
)

// socketWarnings tells of entries that give away more than a socket seems to.
func socketWarnings(key string, entries []string) []string {
	const danger = "which is the whole machine: a command can start a container that mounts any file"
	warnings := pathWarnings(key, entries)
	for _, entry := range entries {
		real, _ := filepath.EvalSymlinks(entry) // one that is missing here is judged by its name
		switch {
		case engineSocket.MatchString(entry) || engineSocket.MatchString(real):
			warnings = append(warnings, fmt.Sprintf("%s: %s is a container engine's socket, %s", key, entry, danger))
		case entry == jobctx.Everything || engineFolder.MatchString(entry):
			warnings = append(warnings,
				fmt.Sprintf("%s: %q can hold a container engine's socket, %s; name each socket", key, entry, danger))
		}
	}
	return warnings
}
