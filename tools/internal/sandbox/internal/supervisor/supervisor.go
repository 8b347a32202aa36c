package supervisor

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// controlFD is the supervisor's end of its connection to the worker.
const controlFD = 3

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
	syscall.CloseOnExec(controlFD)
	control := os.NewFile(controlFD, "control")
	result, err := supervise(control)
	_, result.Stale = errors.AsType[staleError](err)
	result.Expired, result.TimedOut = errors.Is(err, errExpired), errors.Is(err, errTimedOut)
	if err != nil {
		result.Error = err.Error()
	}
	_ = syscall.Close(1)
	_ = syscall.Close(2)
	// A worker that cannot be told is dead, and needs no result.
	if _, err := control.Write([]byte{byte(Finished)}); err == nil {
		_ = gob.NewEncoder(control).Encode(result)
	}
	syscall.Exit(0)
}

// supervise runs the worker's command and returns its result, once all its processes have gone.
func supervise(control *os.File) (Result, error) {
	worker := gob.NewDecoder(control)
	var spec Spec
	if err := worker.Decode(&spec); err != nil {
		return Result{}, fmt.Errorf("read the command: %w", err)
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)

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
	pid, err := start(&spec)
	if err != nil {
		return Result{}, err
	}
	defer endTree(spec.Mode, pid)
	_ = syscall.Close(0) // so that the worker learns when the command stops reading
	// If the worker has gone, the loop below finds out.
	_, _ = control.Write([]byte{byte(Started)})

	orders := make(chan Order)
	go func() {
		defer close(orders)
		for {
			var order Order
			if worker.Decode(&order) != nil {
				return
			}
			orders <- order
		}
	}()
	command := tree{spec: &spec, pid: pid}
	return command.await(exits, signals, orders)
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
func endTree(mode Mode, pid int) {
	giveUp := time.Now().Add(5 * time.Second)
	_ = syscall.Kill(-pid, syscall.SIGKILL)
	for pause := 200 * time.Microsecond; time.Now().Before(giveUp); pause = min(2*pause, 10*time.Millisecond) {
		if _, _, remain := reap(pid); !remain {
			return
		}
		killChildren(mode)
		time.Sleep(pause)
	}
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
