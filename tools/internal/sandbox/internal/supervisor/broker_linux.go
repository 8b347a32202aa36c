package supervisor

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/remit-run/remit/internal/fspath"
)

// A broker answers the system calls that Landlock cannot judge. It copies
// their arguments, checks the copies and makes the call itself, so a command
// gains nothing by changing its memory or descriptors after the check.
//
// In namespaces it is asked only about connect, and only in order to let listed connections out.
type broker struct {
	fd       int
	mode     Mode
	worker   worker
	kit      string
	writable []string
	ports    hostPorts
	calls    chan call
	network  int             // the command's network namespace, if it has one
	tasks    *sync.WaitGroup // which the supervisor waits for

	listeners sync.Map // of the fileID of each socket that the command listens on
}

// An answer is the kernel's struct seccomp_notif_resp.
type answer struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// errProceed lets the kernel carry on with a call. That is safe only for
// calls that were judged by their registers alone, or that namespaces confine.
var errProceed = errors.New("proceed")

func newBroker(spec *Spec, tasks *sync.WaitGroup) *broker {
	b := &broker{mode: spec.Mode, worker: noWorker, kit: spec.Kit, calls: make(chan call), tasks: tasks}
	for _, place := range spec.Places {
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
	defer close(b.calls)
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
			b.tasks.Go(func() { b.work(c) })
		}
	}
}

// work answers calls on a thread that has no more power than the command.
func (b *broker) work(c call) {
	runtime.LockOSThread()
	joined := b.join()
	for more := true; more; c, more = <-b.calls {
		err := joined
		if err == nil {
			err = b.handle(c)
		}
		if errors.Is(err, errAnswered) {
			continue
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

// join puts the calling thread on the command's network, and takes its capabilities.
func (b *broker) join() error {
	if b.mode == Namespaces {
		if err := unix.Setns(b.network, unix.CLONE_NEWNET); err != nil {
			return err
		}
	}
	return dropCapabilities()
}

func (b *broker) handle(c call) error {
	switch c.number {
	case unix.SYS_CONNECT:
		return b.connect(c)
	case unix.SYS_SOCKET:
		return b.standInForUDP(c)
	case unix.SYS_SOCKETPAIR:
		return unix.EOPNOTSUPP
	case unix.SYS_LISTEN:
		return b.listen(c)
	case unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO,
		unix.SYS_PIDFD_OPEN,
		unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM,
		unix.SYS_SCHED_SETATTR:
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
// of the command.
func aimedInside(target int) error {
	switch {
	case target == 0:
		return errProceed
	case target == -1:
		return unix.EPERM
	case target > 0:
		return judgeProcess(target)
	}
	// A process group never spans the command's sessions and others, so any
	// member that is still there speaks for it.
	for _, pid := range processes() {
		if _, group := lineage(pid); group == -target {
			if err := judgeProcess(pid); !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	return unix.ESRCH
}

// judgeProcess is aimedInside for one process or thread.
func judgeProcess(pid int) error {
	if descends(pid, os.Getpid(), parentOf) {
		return errProceed
	}
	if _, group := lineage(pid); group == gone {
		return unix.ESRCH
	}
	return unix.EPERM
}

// byFD names the very file that a descriptor refers to.
func byFD(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// mayWrite reports whether an open file lies in a write scope.
func (b *broker) mayWrite(fd int) bool {
	path, err := os.Readlink(byFD(fd))
	return err == nil && slices.ContainsFunc(b.writable, func(root string) bool { return fspath.Within(root, path) })
}
