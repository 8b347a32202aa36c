package supervisor

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

// lineFD is the supervisor's end of the socket on which the worker hands it commands, one at a time.
const lineFD = 3

// clearingTime is how long what served a command has to end. Past it the supervisor exits, which ends that too.
const clearingTime = 10 * time.Second

// A command holds all that the supervisor has open for one command, so that none of it reaches the next.
type command struct {
	spec    Spec
	streams []int    // its stdin, stdout and stderr, until it has started
	control *os.File // its own connection to the worker
	wire    *Wire    // on control
	// controlFD is that of control, for messages that carry a descriptor.
	controlFD int
	inMemory  []int          // the file systems that it can fill, which count as its memory
	held      []int          // whatever else is closed after it
	tasks     sync.WaitGroup // the goroutines that serve it
	ended     bool           // none of its processes is left
}

// receiveCommand waits for the descriptors of a command: its three streams and its connection.
func receiveCommand(wire *Wire) (*command, error) {
	const count, sizeOfFD = 4, 4
	rights := make([]byte, syscall.CmsgSpace(count*sizeOfFD))
	_, size, _, _, err := syscall.Recvmsg(lineFD, make([]byte, 1), rights, 0)
	if errors.Is(err, syscall.EINTR) {
		return receiveCommand(wire)
	}
	if err != nil {
		return nil, err
	}
	fds := Descriptors(rights[:size])
	if len(fds) != count {
		return nil, io.EOF
	}
	for _, fd := range fds {
		syscall.CloseOnExec(fd)
	}
	c := &command{streams: fds[:3], controlFD: fds[3], wire: wire}
	if err := syscall.SetNonblock(c.controlFD, true); err != nil { // so that no thread waits for orders
		return nil, err
	}
	c.control = os.NewFile(uintptr(c.controlFD), "control")
	wire.Use(c.control)
	return c, nil
}

func (c *command) closeStreams() {
	closeAll(c.streams)
	c.streams = nil
}

// clearAway releases what an ended command had, and reports whether the supervisor is fit for another.
func (c *command) clearAway() bool {
	// A bound on resources leaves its meter running, and may have put the supervisor in a cgroup.
	if !c.ended || c.spec.Memory > 0 || c.spec.Processes > 0 {
		return false
	}
	defer time.AfterFunc(clearingTime, func() { syscall.Exit(0) }).Stop()
	c.tasks.Wait()
	closeAll(c.inMemory)
	closeAll(c.held)
	return c.control.Close() == nil && os.Chdir("/") == nil
}

func closeAll(fds []int) {
	for _, fd := range fds {
		closeFD(fd)
	}
}

func closeFD(fd int) { _ = syscall.Close(fd) }
