package supervisor

import (
	"bytes"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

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

// int returns an argument that is a C int.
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
	n, err := unix.ProcessVMReadv(int(c.thread), []unix.Iovec{local}, []unix.RemoteIovec{
		{Base: uintptr(address), Len: size},
	}, 0)
	return buffer[:max(n, 0)], err
}

// path copies the C string that an argument points to.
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

// socket returns a copy of the caller's first argument.
func (c call) socket() (int, error) {
	status, err := os.ReadFile(c.proc() + "/status")
	if err != nil {
		return -1, err
	}
	_, rest, _ := strings.Cut(string(status), "\nTgid:\t")
	group, _, _ := strings.Cut(rest, "\n")
	pid, _ := strconv.Atoi(group)
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1, err
	}
	defer closeFD(process)
	return unix.PidfdGetfd(process, c.int(0), 0)
}

// TrySockets reports why the broker could not copy a command's socket, as it must for connect and listen.
// A supervisor inherits the seccomp filters of its worker, so the worker can try this on itself.
func TrySockets() error {
	process, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return os.NewSyscallError("pidfd_open", err)
	}
	defer closeFD(process)
	copied, err := unix.PidfdGetfd(process, process, 0)
	if err != nil {
		return os.NewSyscallError("pidfd_getfd", err)
	}
	closeFD(copied)
	return nil
}
