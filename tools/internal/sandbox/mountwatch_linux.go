package sandbox

import (
	"sync"

	"golang.org/x/sys/unix"
)

var mountTable struct {
	sync.Mutex
	changes uint64
}

// The file stays out of Go's own poller, which would use up the kernel's one notice of each change.
var openMountTable = sync.OnceValues(func() (int, error) {
	return unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
})

// mountChanges returns a number that has grown if anything may have been mounted or unmounted since the last call.
func mountChanges() uint64 {
	mountTable.Lock()
	defer mountTable.Unlock()
	notices := 0
	fd, err := openMountTable()
	if err == nil {
		notices, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLPRI}}, 0)
	}
	if err != nil || notices > 0 {
		mountTable.changes++
	}
	return mountTable.changes
}
