package supervisor

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Attr returns the attributes to start a supervisor with. Its own session
// keeps signals for the worker's process group away from it.
func Attr(mode Mode) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setsid: true}
	if mode == Namespaces {
		attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		attr.AmbientCaps = []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP,
			unix.CAP_SYS_PTRACE, // or a process could hide from the count of resources
		}
	}
	return attr
}

// start confines and starts the command, and returns its process id.
func (c *command) start() (pid int, err error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("become a subreaper: %w", err)
	}
	// Descriptors that the worker itself inherited must go no further.
	err = unix.CloseRange(lineFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	if c.spec.Mode == Host {
		return c.spawn(&syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL})
	}
	if err != nil {
		return 0, fmt.Errorf("close inherited descriptors: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("protect the supervisor's memory: %w", err)
	}
	// Namespaces and confinement belong to a thread and its children. The thread is
	// never unlocked, so it ends with the goroutine and the supervisor stays free.
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		pid, err = c.startConfined()
	}()
	<-done
	return pid, err
}

// startConfined confines the calling thread for good, and starts the command from it.
func (c *command) startConfined() (pid int, err error) {
	b := newBroker(&c.spec, &c.tasks)
	switch c.spec.Mode {
	case Namespaces:
		if b.network, err = c.enterNamespaces(); err != nil {
			return 0, err
		}
	case Landlock: // it all happens in confineThread
	default:
		return 0, fmt.Errorf("unknown mode %q", c.spec.Mode)
	}
	if b.ports, err = c.openNetwork(); err != nil {
		return 0, err
	}
	if err := layOutKit(&c.spec); err != nil {
		return 0, fmt.Errorf("give the command its files: %w", err)
	}
	if c.spec.Questions {
		if b.worker, err = c.dialWorker(); err != nil {
			return 0, fmt.Errorf("open a line to the worker: %w", err)
		}
	}
	if b.fd, err = confineThread(&c.spec); err != nil {
		return 0, err
	}
	if b.fd >= 0 {
		c.held = append(c.held, b.fd)
		c.tasks.Go(b.serve)
	}
	return c.spawn(&syscall.SysProcAttr{})
}

// layOutKit writes the command's files. A socket among them only holds its name, since the broker connects to it.
func layOutKit(spec *Spec) error {
	for _, file := range spec.Files {
		path := spec.Kit + "/" + file.Name
		err := os.MkdirAll(path[:strings.LastIndexByte(path, '/')], 0o700)
		if err == nil && file.Mode&os.ModeSocket != 0 {
			err = unix.Mknod(path, unix.S_IFSOCK|0o600, 0)
		} else if err == nil {
			err = os.WriteFile(path, file.Data, file.Mode)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// confineThread returns the descriptor on which the broker is asked, or -1.
func confineThread(spec *Spec) (int, error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return -1, fmt.Errorf("set no-new-privs: %w", err)
	}
	if err := restrict(spec); err != nil {
		return -1, fmt.Errorf("apply Landlock: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return -1, fmt.Errorf("drop capabilities: %w", err)
	}
	fd, err := installFilter(spec)
	if err != nil {
		return -1, fmt.Errorf("apply seccomp: %w", err)
	}
	return fd, nil
}

// dropCapabilities empties the thread's sets. Under no-new-privs not even
// root regains any by executing a program.
func dropCapabilities() error {
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}
