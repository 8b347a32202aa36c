package supervisor

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// controlFD is the supervisor's end of its connection to the worker.
const controlFD = 3

var errExpired = errors.New("the lease has expired")

func init() {
	if len(os.Args) != 1 || os.Args[0] != Name {
		return
	}
	syscall.CloseOnExec(controlFD)
	control := os.NewFile(controlFD, "control")
	code, err := supervise(gob.NewDecoder(control))
	result := Result{Code: code, Expired: errors.Is(err, errExpired)}
	if err != nil {
		result.Error = err.Error()
	}
	_ = syscall.Close(1)
	_ = syscall.Close(2)
	// A worker that cannot be told is dead, and needs no result.
	if _, err := control.Write([]byte{Finished}); err == nil {
		_ = gob.NewEncoder(control).Encode(result)
	}
	syscall.Exit(0)
}

func supervise(worker *gob.Decoder) (int, error) {
	var spec Spec
	if err := worker.Decode(&spec); err != nil {
		return -1, fmt.Errorf("read the command: %w", err)
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)

	if spec.Tmp != "" {
		if err := os.Mkdir(spec.Tmp, 0o700); err != nil {
			return -1, fmt.Errorf("create the private TMPDIR: %w", err)
		}
		defer removeTree(spec.Tmp)
	}
	pid, err := start(&spec)
	if err != nil {
		return -1, err
	}
	defer endTree(spec.Mode, pid)
	_ = syscall.Close(0) // so that the worker learns when the command stops reading

	renewals := make(chan int64)
	go func() {
		defer close(renewals)
		for {
			var lease int64
			if worker.Decode(&lease) != nil {
				return
			}
			renewals <- lease
		}
	}()
	for {
		// The wait is short because timers stand still while a machine sleeps.
		wait := time.Duration(min(spec.Lease-time.Now().UnixMilli(), 1000)) * time.Millisecond
		select {
		case <-exits:
			if code, ended, _ := reap(pid); ended {
				return code, nil
			}
		case lease, ok := <-renewals:
			if !ok {
				return -1, errors.New("the worker ended the command")
			}
			spec.Lease = lease
		case <-time.After(wait):
			if spec.expired() {
				return -1, errExpired
			}
		case s := <-signals:
			return -1, fmt.Errorf("the command's supervisor was stopped by a signal (%v)", s)
		}
	}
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

// spawn starts the command, in a session of its own, with whatever
// confinement the calling thread has.
func spawn(spec *Spec, attr *syscall.SysProcAttr) (int, error) {
	if err := os.Chdir(spec.Dir); err != nil {
		return 0, fmt.Errorf("enter the working folder, which must exist and lie in a scope: %w", err)
	}
	program, err := lookPath(spec.Args[0], spec.Env)
	if err != nil {
		return 0, err
	}
	files := []uintptr{0, 1, 1}
	if !spec.Stdin {
		null, err := os.Open(os.DevNull)
		if err != nil {
			return 0, err
		}
		defer func() { _ = null.Close() }()
		files[0] = null.Fd()
	}
	if spec.expired() || spec.StartBy != 0 && time.Now().UnixMilli() >= spec.StartBy {
		return 0, errExpired
	}
	attr.Setsid = true
	pid, err := syscall.ForkExec(program, spec.Args, &syscall.ProcAttr{Env: spec.Env, Files: files, Sys: attr})
	if err != nil {
		return 0, fmt.Errorf("start %s: %w", program, err)
	}
	return pid, nil
}

// lookPath searches the absolute entries of the command's PATH.
func lookPath(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	path := "/usr/local/bin:/usr/bin:/bin"
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			path = value
		}
	}
	for dir := range strings.SplitSeq(path, ":") {
		if !strings.HasPrefix(dir, "/") {
			continue
		}
		if info, err := os.Stat(dir + "/" + name); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return dir + "/" + name, nil
		}
	}
	return "", fmt.Errorf("%s is not on the command's PATH (%s)", name, path)
}

// proxyEnv points programs at the proxy. Loopback is exempt so that a command
// can reach its own servers; listed loopback ports are reached directly.
func proxyEnv(port int) []string {
	url := "http://127.0.0.1:" + strconv.Itoa(port)
	const direct = "localhost,127.0.0.1,::1"
	return []string{
		"HTTP_PROXY=" + url, "http_proxy=" + url, "HTTPS_PROXY=" + url, "https_proxy=" + url,
		"NO_PROXY=" + direct, "no_proxy=" + direct, "NODE_USE_ENV_PROXY=1",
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
