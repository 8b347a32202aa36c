package supervisor

import (
	"bytes"
	"os"
	"slices"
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

// terminate sends SIGTERM to all of the command, and wakes what is stopped so that it can act on it.
// A whole group is signalled at once, so a shell cannot see its child end and go on to its next command.
func terminate(mode Mode, pid int) {
	targets := []int{-1}
	if mode != Namespaces || os.Getpid() != 1 {
		targets = []int{-pid}
		for _, member := range descendants() {
			// The command has a session of its own, so its groups hold no strangers.
			if _, group := lineage(member); group > 1 && !slices.Contains(targets, -group) {
				targets = append(targets, -group)
			}
		}
	}
	for _, target := range targets {
		_ = syscall.Kill(target, syscall.SIGTERM)
		_ = syscall.Kill(target, syscall.SIGCONT)
	}
}

// orphansRemain is false, because a subreaper adopts every orphan as its child.
func orphansRemain(int) bool { return false }

// survivors names the command's processes, without their arguments, which may hold credentials.
func survivors() (names []string) {
	for _, pid := range descendants() {
		stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat") // "PID (NAME) STATE …"
		from, to := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
		if from >= 0 && to > from && !bytes.HasPrefix(stat[to:], []byte(") Z")) {
			names = append(names, string(stat[from+1:to]))
		}
	}
	if names == nil {
		return []string{unnamed}
	}
	return names
}

func descendants() []int {
	self := os.Getpid()
	return slices.DeleteFunc(processes(), func(pid int) bool { return !descends(pid, self, parentOf) })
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
