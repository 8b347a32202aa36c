package supervisor

import (
	"bytes"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// The pause between two measurements grows with what they cost, within these bounds.
const (
	shortestPause = 10 * time.Millisecond
	longestPause  = 200 * time.Millisecond
)

// awaitExcess measures the command again and again, and returns the first resource of which it has too much.
func awaitExcess(spec *Spec, inMemory []int) Resource {
	var members census
	for {
		began := time.Now()
		pids := members.take()
		if spec.Processes > 0 && int64(len(pids)) > spec.Processes {
			return ProcessCount
		}
		// The quick sum counts a page once for each process that shares it, so it cannot convict.
		if spec.Memory > 0 && memoryOf(inMemory, pids, resident) > spec.Memory &&
			memoryOf(inMemory, pids, proportional) > spec.Memory {
			return Memory
		}
		time.Sleep(min(max(shortestPause, 4*time.Since(began)), longestPause))
	}
}

// A census remembers which processes are the command's. None can join or leave it, since orphans stay the supervisor's.
type census map[int]bool

// take returns the command's processes.
func (c *census) take() (members []int) {
	self, next := os.Getpid(), census{}
	for _, pid := range processes() {
		member, known := (*c)[pid]
		if !known {
			parent := parentOf(pid)
			member = next[parent] || descends(pid, self, parentOf)
		}
		if next[pid] = member; member {
			members = append(members, pid)
		}
	}
	*c = next
	return members
}

// A usage is the memory of a process that the kernel cannot simply drop, in bytes.
type usage struct{ private, shared int64 }

// memoryOf adds up the memory of processes, and of the files that the sandbox keeps in memory.
func memoryOf(inMemory, pids []int, measure func(dir string) (usage, bool)) int64 {
	var sum usage
	for _, pid := range pids {
		dir := "/proc/" + strconv.Itoa(pid)
		u, ok := measure(dir)
		if !ok { // once its first thread has exited, only the others show a process's memory
			if threads, _ := os.ReadDir(dir + "/task"); len(threads) > 1 {
				u, _ = measure(dir + "/task/" + otherThan(pid, threads))
			}
		}
		sum.private, sum.shared = sum.private+u.private, sum.shared+u.shared
	}
	var files int64
	for _, fd := range inMemory {
		var stat unix.Statfs_t
		if unix.Fstatfs(fd, &stat) == nil {
			files += int64(stat.Blocks-stat.Bfree) * int64(stat.Bsize) //nolint:unconvert // it is narrower on some processors
		}
	}
	return sum.private + max(sum.shared, files) // shared memory is mostly those same files
}

func otherThan(pid int, threads []os.DirEntry) string {
	if threads[0].Name() == strconv.Itoa(pid) {
		return threads[1].Name()
	}
	return threads[0].Name()
}

func resident(dir string) (usage, bool) {
	return readUsage(dir+"/status", "RssAnon", "VmSwap", "RssShmem")
}

// proportional divides each page among the processes that share it, where the process lets that be read.
func proportional(dir string) (usage, bool) {
	if u, ok := readUsage(dir+"/smaps_rollup", "Pss_Anon", "SwapPss", "Pss_Shmem"); ok {
		return u, true
	}
	return resident(dir)
}

// readUsage reads a file of lines such as "RssAnon:   512 kB".
func readUsage(path, anonymous, swapped, shared string) (usage, bool) {
	text, _ := os.ReadFile(path) // the process may have gone
	size := func(name string) int64 {
		_, rest, _ := bytes.Cut(text, []byte("\n"+name+":"))
		number, _, _ := bytes.Cut(rest, []byte("kB"))
		kilobytes, _ := strconv.ParseInt(string(bytes.TrimSpace(number)), 10, 64)
		return kilobytes << 10
	}
	return usage{size(anonymous) + size(swapped), size(shared)}, bytes.Contains(text, []byte("\n"+anonymous+":"))
}
