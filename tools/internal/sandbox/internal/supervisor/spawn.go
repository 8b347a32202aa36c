package supervisor

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"
)

// spawn starts the command, in a session of its own, with whatever
// confinement the calling thread has.
func (c *command) spawn(attr *syscall.SysProcAttr) (int, error) {
	spec := &c.spec
	if err := os.Chdir(spec.Dir); err != nil {
		return 0, fmt.Errorf("enter the working folder, which must exist and lie in a scope: %w", err)
	}
	program, err := lookPath(spec.Args[0], spec.Env)
	if err != nil {
		return 0, err
	}
	files := []uintptr{uintptr(c.streams[0]), uintptr(c.streams[1]), uintptr(c.streams[2])}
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
