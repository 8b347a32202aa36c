package supervisor

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// mountOwnProc makes the supervisor's /proc that of its pid namespace, in which it looks up a command's processes.
var mountOwnProc = sync.OnceValue(func() error {
	return unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC|unix.MS_RDONLY, "")
})

// enterNamespaces gives the calling thread new mount, network and IPC namespaces, and returns that of the network.
// The user and pid namespaces are the supervisor's, which holds no process of an earlier command.
func (c *command) enterNamespaces() (network int, err error) {
	if os.Getpid() != 1 {
		return -1, errors.New("the supervisor is not in a namespace of its own")
	}
	if err := mountOwnProc(); err != nil {
		return -1, fmt.Errorf("mount /proc: %w", err)
	}
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWIPC); err != nil {
		return -1, fmt.Errorf("make the command's namespaces: %w", err)
	}
	// Mounts take a while to dismantle. Held here, they do not delay the command's exit.
	if _, err := c.holdNamespace("mnt"); err != nil {
		return -1, err
	}
	if network, err = c.holdNamespace("net"); err != nil {
		return -1, err
	}
	if err := c.enterRoot(); err != nil {
		return -1, err
	}
	if err := raiseLoopback(); err != nil {
		return -1, fmt.Errorf("bring up loopback: %w", err)
	}
	return network, nil
}

// holdNamespace opens one of the calling thread's namespaces, until the command has been cleared away.
func (c *command) holdNamespace(kind string) (int, error) {
	fd, err := unix.Open("/proc/thread-self/ns/"+kind, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, fmt.Errorf("open the command's %s namespace: %w", kind, err)
	}
	c.held = append(c.held, fd)
	return fd, nil
}
