package supervisor

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

var (
	errExpired  = errors.New("the lease has expired")
	errTimedOut = errors.New("the command ran past its timeout")
	errExceeded = errors.New("the command went past a limit on its resources")
	errEnded    = errors.New("the worker ended the command")
)

// A staleError reports that a Guard vanished, or changed its type, after the worker looked at it.
type staleError struct{ error }

// init turns the program into a supervisor if it was started as one, and then never returns.
func init() {
	if len(os.Args) != 1 || os.Args[0] != Name {
		return
	}
	go serveWorker() // init is tied to the main thread, and each wake-up there would take a second thread
	select {}
}

// serveWorker runs one command after another, until the worker hangs up or a command ends badly.
func serveWorker() {
	defer syscall.Exit(0)
	syscall.CloseOnExec(lineFD)
	wire := NewWire()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	for {
		c, err := receiveCommand(wire)
		if err != nil { // the worker has hung up
			return
		}
		select {
		case <-signals: // it came between two commands, and concerns neither
		default:
		}
		result, err := c.supervise(exits, signals)
		c.report(result, err)
		if err != nil || !c.clearAway() {
			return
		}
		_, _ = syscall.Write(lineFD, []byte{byte(Idle)}) // if the worker has gone, the next read says so
	}
}

// supervise runs the command and returns its result, once all its processes have gone.
func (c *command) supervise(exits, signals <-chan os.Signal) (Result, error) {
	defer c.closeStreams()
	spec := &c.spec
	if err := c.wire.readSpec(spec); err != nil {
		return Result{}, fmt.Errorf("read the command: %w", err)
	}
	if spec.Tmp != "" {
		if err := os.Mkdir(spec.Tmp, 0o700); err != nil {
			return Result{}, fmt.Errorf("create the private TMPDIR: %w", err)
		}
		defer removeTree(spec.Tmp)
	}
	if spec.Kit != "" && spec.Mode == Landlock {
		if err := os.Mkdir(spec.Kit, 0o700); err != nil {
			return Result{}, fmt.Errorf("create a folder for the command's files: %w", err)
		}
		defer removeTree(spec.Kit)
	}
	pid, err := c.start()
	if err != nil {
		return Result{}, err
	}
	defer func() { c.ended = endTree(spec.Mode, pid) }()
	c.closeStreams() // so that the worker learns when the command stops reading
	// If the worker has gone, the loop below finds out.
	_, _ = c.control.Write([]byte{byte(Started)})

	orders, over := make(chan Order), make(chan struct{})
	defer close(over)
	c.tasks.Go(func() { readOrders(c.wire, orders, over) })
	processes := tree{spec: spec, pid: pid, inMemory: c.inMemory}
	return processes.await(exits, signals, orders)
}

// readOrders passes on the worker's orders until it hangs up, or the command is over.
func readOrders(wire *Wire, orders chan<- Order, over <-chan struct{}) {
	defer close(orders)
	for {
		order, err := wire.readOrder()
		if err != nil {
			return
		}
		select {
		case orders <- order:
		case <-over:
			return
		}
	}
}

// report sends the result. A worker that cannot be told is dead, and needs none.
func (c *command) report(result Result, err error) {
	_, result.Stale = errors.AsType[staleError](err)
	result.Expired, result.TimedOut = errors.Is(err, errExpired), errors.Is(err, errTimedOut)
	if err != nil {
		result.Error = err.Error()
	}
	_ = c.wire.sendResult(result)
}

func (s *Spec) expired() bool { return time.Now().UnixMilli() >= s.Lease }

// reap collects every child that has exited. It reports pid's exit code if
// pid was among them, and whether any child remains.
func reap(pid int) (code int, ended, remain bool) {
	for {
		var status syscall.WaitStatus
		got, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case got <= 0:
			return code, ended, err == nil
		case got == pid && status.Signaled():
			code, ended = 128+int(status.Signal()), true
		case got == pid:
			code, ended = status.ExitStatus(), true
		}
	}
}

// endTree kills until no child is left. It gives up on processes that cannot
// be killed, such as one that an unconfined command started through sudo.
func endTree(mode Mode, pid int) (ended bool) {
	giveUp := time.Now().Add(5 * time.Second)
	_ = syscall.Kill(-pid, syscall.SIGKILL)
	for pause := 200 * time.Microsecond; time.Now().Before(giveUp); pause = min(2*pause, 10*time.Millisecond) {
		if _, _, remain := reap(pid); !remain {
			return true
		}
		killChildren(mode)
		time.Sleep(pause)
	}
	return false
}

// removeTree removes a folder even if the command left parts of it read-only.
func removeTree(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	_ = os.Chmod(dir, 0o700)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			removeTree(dir + "/" + entry.Name())
		}
	}
	_ = os.RemoveAll(dir)
}
