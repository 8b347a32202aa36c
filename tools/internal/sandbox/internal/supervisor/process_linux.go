package supervisor

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
)

// killChildren kills the supervisor's children and their process groups.
// Their own children then become the supervisor's, for the next round.
func killChildren(mode Mode) {
	self := os.Getpid()
	if mode == Namespaces && self == 1 {
		_ = syscall.Kill(-1, syscall.SIGKILL)
		return
	}
	for _, pid := range processes() {
		// An unreaped child keeps its ids, so they cannot name a stranger.
		if parent, group := lineage(pid); parent == self {
			if group > 1 && group != self {
				_ = syscall.Kill(-group, syscall.SIGKILL)
			}
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

func processes() []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// gone is the group that the kernel shows for a process that is being removed.
const gone = -1

// lineage returns the parent and group of a process or thread, or 0 and gone.
func lineage(pid int) (parent, group int) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 3 {
		return 0, gone
	}
	parent, _ = strconv.Atoi(string(fields[1]))
	group, _ = strconv.Atoi(string(fields[2]))
	return parent, group
}

func parentOf(pid int) int {
	parent, _ := lineage(pid)
	return parent
}

// descends reports whether a process or thread descends from an ancestor. A
// process in between may exit meanwhile, and its children then have a new parent.
func descends(pid, ancestor int, parentOf func(int) int) bool {
	for tried := 0; ; {
		parent := parentOf(pid)
		switch {
		case parent == ancestor:
			return true
		case parent <= 1 || parent == tried:
			return false
		case descends(parent, ancestor, parentOf):
			return true
		}
		tried = parent
	}
}
