//go:build !linux

package supervisor

import (
	"errors"
	"syscall"
)

// ABI returns the kernel's Landlock version, which is 0 outside Linux.
func ABI() int { return 0 }

// Attr returns the attributes to start a supervisor with.
func Attr(Mode) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func (c *command) start() (int, error) {
	if c.spec.Mode != Host {
		return 0, errors.New("the sandbox needs Linux")
	}
	return c.spawn(&syscall.SysProcAttr{})
}

// killChildren has nothing to do: without a subreaper the command is the only
// child, and its process group has been killed.
func killChildren(Mode) {}

// terminate sends SIGTERM to the command's process group, and wakes what is stopped.
func terminate(_ Mode, pid int) {
	_ = syscall.Kill(-pid, syscall.SIGTERM)
	_ = syscall.Kill(-pid, syscall.SIGCONT)
}

// orphansRemain reports whether the command's process group still has a member.
func orphansRemain(pid int) bool { return syscall.Kill(-pid, 0) == nil }

func survivors() []string { return []string{unnamed} }

// TrySockets has nothing to try outside Linux.
func TrySockets() error { return nil }

// awaitExcess is never called outside Linux, where a command with limits is refused.
func awaitExcess(*Spec, []int) Resource { select {} }
