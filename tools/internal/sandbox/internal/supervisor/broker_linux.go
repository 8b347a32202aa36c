package supervisor

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A broker answers the system calls that Landlock cannot judge. It copies
// their arguments, checks the copies and makes the call itself, so a command
// gains nothing by changing its memory or descriptors after the check.
type broker struct {
	fd       int
	writable []string
	ports    hostPorts
	calls    chan call

	listeners sync.Map // of the fileID of each socket that the command listens on
}

// A call is the kernel's struct seccomp_notif.
type call struct {
	id     uint64
	thread uint32
	_      uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// An answer is the kernel's struct seccomp_notif_resp.
type answer struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// errProceed lets the kernel carry on with a call. That is safe only for
// calls that were judged by their registers alone.
var errProceed = errors.New("proceed")

func newBroker(fd int, places []Place, ports hostPorts) *broker {
	b := &broker{fd: fd, ports: ports, calls: make(chan call)}
	for _, place := range places {
		if place.Kind == Writable {
			b.writable = append(b.writable, place.Path)
		}
	}
	return b
}

func (b *broker) ioctl(request uintptr, arg unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(b.fd), request, uintptr(arg))
	return errno
}

// serve runs until the command's last process has gone. Once it returns,
// every call that needs the broker fails.
func (b *broker) serve() {
	for {
		ready := []unix.PollFd{{Fd: int32(b.fd), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); err != nil {
			continue
		}
		if ready[0].Revents&unix.POLLIN == 0 && ready[0].Revents&(unix.POLLHUP|unix.POLLNVAL) != 0 {
			return
		}
		var c call
		if b.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c)) != 0 {
			continue // the caller was interrupted
		}
		select {
		case b.calls <- c:
		default: // a connect may block, so no call waits for another
			go b.work(c)
		}
	}
}

// work answers calls on a thread that has no more power than the command.
func (b *broker) work(c call) {
	runtime.LockOSThread()
	dropped := dropCapabilities()
	for ; ; c = <-b.calls {
		err := dropped
		if err == nil {
			err = b.handle(c)
		}
		reply := answer{id: c.id}
		if errors.Is(err, errProceed) {
			reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		} else if err != nil {
			errno := unix.EPERM
			errors.As(err, &errno)
			reply.errno = -int32(errno)
		}
		for b.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)) == unix.EINTR {
		}
	}
}

func (b *broker) handle(c call) error {
	switch c.number {
	case unix.SYS_CONNECT:
		return b.connect(c)
	case unix.SYS_LISTEN:
		return b.listen(c)
	case unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO, unix.SYS_PIDFD_OPEN,
		unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR:
		return aimedInside(c.int(0))
	case unix.SYS_SETPRIORITY, unix.SYS_IOPRIO_SET:
		const ioprioProcess = 1
		process := unix.PRIO_PROCESS
		if c.number == unix.SYS_IOPRIO_SET {
			process = ioprioProcess
		}
		if c.int(0) != process {
			return unix.EPERM
		}
		return aimedInside(c.int(1))
	}
	return b.changeMetadata(c)
}

// aimedInside lets a call proceed if its target, written as for kill, is part
// of the command. A process group never spans the command's sessions and others.
func aimedInside(target int) error {
	switch {
	case target == 0:
		return errProceed
	case target == -1:
		return unix.EPERM
	case target < 0:
		pids := processes()
		i := slices.IndexFunc(pids, func(pid int) bool { _, group := lineage(pid); return group == -target })
		if i < 0 {
			return unix.ESRCH
		}
		target = pids[i]
	}
	if descends(target) {
		return errProceed
	}
	if _, err := os.Stat("/proc/" + strconv.Itoa(target)); err != nil {
		return unix.ESRCH
	}
	return unix.EPERM
}

func (c call) int(i int) int { return int(int32(c.args[i])) }

func (c call) proc() string { return "/proc/" + strconv.Itoa(int(c.thread)) }

// read copies up to size bytes of the caller's memory.
func (c call) read(address uint64, size int) ([]byte, error) {
	if size <= 0 {
		return nil, unix.EINVAL
	}
	buffer := make([]byte, size)
	local := unix.Iovec{Base: &buffer[0]}
	local.SetLen(size)
	n, err := unix.ProcessVMReadv(int(c.thread), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0)
	return buffer[:max(n, 0)], err
}

func (c call) path(i int) (string, error) {
	data, err := c.read(c.args[i], unix.PathMax)
	if err != nil {
		return "", err
	}
	path, _, ok := bytes.Cut(data, []byte{0})
	if !ok {
		return "", unix.ENAMETOOLONG
	}
	return string(path), nil
}

// open finds the file that the caller means by a folder descriptor and a
// path. An empty path means the descriptor itself.
func (c call) open(dir int, path string, flags int) (int, error) {
	start := c.proc() + "/fd/" + strconv.Itoa(dir)
	if dir == unix.AT_FDCWD {
		start = c.proc() + "/cwd"
	}
	if rest, ok := strings.CutPrefix(path, "/proc/self/"); ok {
		path = c.proc() + "/" + rest
	} else if path == "" {
		path, flags = start, 0
	} else if path[0] != '/' {
		path = start + "/" + path
	}
	return unix.Open(path, unix.O_PATH|unix.O_CLOEXEC|flags, 0)
}

// byFD names the very file that a descriptor refers to.
func byFD(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func (b *broker) mayWrite(fd int) bool {
	path, err := os.Readlink(byFD(fd))
	return err == nil && slices.ContainsFunc(b.writable, func(root string) bool {
		return path == root || strings.HasPrefix(path, root+"/")
	})
}
