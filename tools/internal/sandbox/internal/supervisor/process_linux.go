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

// lineage returns the parent and group of a process or thread, or zeros if it is gone.
func lineage(pid int) (parent, group int) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 3 {
		return 0, 0
	}
	parent, _ = strconv.Atoi(string(fields[1]))
	group, _ = strconv.Atoi(string(fields[2]))
	return parent, group
}

// descends reports whether a process or thread belongs to the command.
func descends(pid int) bool {
	for self := os.Getpid(); pid > 1; {
		if pid, _ = lineage(pid); pid == self {
			return true
		}
	}
	return false
}
