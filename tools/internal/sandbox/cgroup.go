package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/remit-run/remit/jobctx"
)

const (
	// supervisorMemory is room for the supervisor, which shares the command's cgroup.
	supervisorMemory = 16 << 20
	// threadsEach turns a bound on processes into one on threads, which is what a cgroup counts.
	// That only stops a flood; the supervisor keeps the exact bound.
	threadsEach = 64
)

// A cgroup is a folder of the kernel's second cgroup hierarchy. The empty one is none, and bounds nothing.
type cgroup string

// delegated returns the cgroup above the worker's, if a service manager has handed that over to it,
// as systemd does for a unit with Delegate=yes and DelegateSubgroup=.
var delegated = sync.OnceValue(func() cgroup {
	own, _ := os.ReadFile("/proc/self/cgroup") // without it, there is none
	path, ok := strings.CutPrefix(strings.TrimSpace(string(own)), "0::")
	if !ok || path == "/" {
		return ""
	}
	parent := cgroup(filepath.Join("/sys/fs/cgroup", filepath.Dir(path)))
	if _, err := unix.Getxattr(string(parent), "user.delegate", nil); err != nil ||
		parent.set("cgroup.subtree_control", "+memory +pids") != nil {
		return ""
	}
	return parent
})

func (g cgroup) set(file, value string) error {
	return os.WriteFile(filepath.Join(string(g), file), []byte(value), 0o600)
}

// enclose moves a supervisor that has started nothing yet into a new cgroup below g, where the kernel keeps the bounds
// between its measurements. If that fails, the supervisor keeps them alone.
func (g cgroup) enclose(pid int, bounds jobctx.Resources) cgroup {
	if g == "" {
		return ""
	}
	dir, err := os.MkdirTemp(string(g), "command-")
	if err != nil {
		return ""
	}
	own := cgroup(dir)
	if bounds.Memory > 0 {
		err = errors.Join(own.set("memory.oom.group", "1"),
			own.set("memory.max", strconv.FormatInt(int64(bounds.Memory)+supervisorMemory, 10)))
		_ = own.set("memory.swap.max", "0") // a kernel without swap has no such file
	}
	if bounds.Processes > 0 {
		_ = own.set("pids.max", strconv.Itoa((bounds.Processes+1)*threadsEach)) // it may be more than the kernel has
	}
	if err != nil || own.set("cgroup.procs", strconv.Itoa(pid)) != nil {
		own.remove()
		return ""
	}
	return own
}

// outOfMemory matches the events of a cgroup that met its own bound, and not only the machine's.
var outOfMemory = regexp.MustCompile(`(?s)\noom [1-9].*\noom_kill [1-9]`)

// ranOutOfMemory reports whether the kernel killed the cgroup's processes for going past its bound.
func (g cgroup) ranOutOfMemory() bool {
	if g == "" {
		return false
	}
	events, _ := os.ReadFile(filepath.Join(string(g), "memory.events")) // without it, there was no bound
	return outOfMemory.Match(events)
}

// remove deletes the cgroup, once the supervisor has left it.
func (g cgroup) remove() {
	for end := time.Now().Add(time.Second); g != "" && time.Now().Before(end); time.Sleep(2 * time.Millisecond) {
		if !errors.Is(unix.Rmdir(string(g)), unix.EBUSY) {
			return
		}
	}
}
