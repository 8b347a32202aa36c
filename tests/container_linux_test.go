package tests

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/remit-run/remit/internal/resource"
)

// startFiltered starts remit under a seccomp filter that refuses pidfd_getfd, as a container's may.
func (s *site) startFiltered(args ...string) *process {
	s.t.Helper()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PIDFD_GETFD, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	p := &process{t: s.t, cmd: s.command(binary, args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // the filter belongs to this thread, which ends with the goroutine
		err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		if err == nil {
			_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0,
				uintptr(unsafe.Pointer(&program)))
			if err = errno; errno == 0 {
				err = p.cmd.Start()
			}
		}
		started <- err
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	must(s.t, <-started)
	s.t.Cleanup(p.kill)
	return p
}

func TestABlockedPidfdGetfdIsNamedWithItsRemedy(t *testing.T) {
	t.Parallel()
	s := sandboxedSite(t, "landlock")
	connections := func(doctor *process) resource.Finding {
		doctor.wait()
		findings := objects[resource.Finding](doctor)
		i := slices.IndexFunc(findings, func(f resource.Finding) bool { return f.Name == "connections" })
		if i < 0 {
			t.Fatalf("doctor says nothing of connections:\n%s", doctor.text())
		}
		return findings[i]
	}
	if finding := connections(s.start("doctor", "--json")); !finding.OK {
		t.Errorf("without the filter: %+v", finding)
	}
	doctor := s.startFiltered("doctor", "--json")
	if finding := connections(doctor); finding.OK {
		t.Errorf("with the filter: %+v", finding)
	}
	doctor.says("pidfd_getfd", "--cap-add SYS_PTRACE")

	_, host, _ := counter(t)
	s.write("r.yaml", fmt.Sprintf("workspace: ws\napproval: {tools: [shell], network: [%q]}\n"+
		"steps: [{shell: echo ran > offline}, {shell: 'h=%s; : <>/dev/tcp/${h/://}'}]", host, host))
	s.startFiltered("run", "r.yaml").exits(1).says("not permitted", "--cap-add SYS_PTRACE")
	s.wantFile("ws/offline", "ran\n")
	s.run(0, "run", "r.yaml")
}

func TestARefusalOfSharedMemoryNamesARemedy(t *testing.T) {
	t.Parallel()
	s := sandboxedSite(t, "landlock")
	file := fmt.Sprint("/dev/shm/remit-test-", os.Getpid())
	t.Cleanup(func() { _ = os.Remove(file) })
	commands := []string{"touch " + file}
	if _, err := exec.LookPath("python3"); err == nil {
		commands = append(commands, `python3 -c "import multiprocessing; multiprocessing.Lock()"`)
	}
	s.write("r.yaml", "approval: {tools: [shell]}\nsteps: [{shell: 'echo > "+file+"'}]")
	s.run(3, "run", "r.yaml").says(`write: ["/dev/shm"]`)
	for _, command := range commands {
		s.write("r.yaml", fmt.Sprintf("approval: {tools: [shell]}\nsteps: [{shell: '%s'}]", command))
		s.run(1, "run", "r.yaml").says(`write: ["/dev/shm"]`)
		s.write("r.yaml", fmt.Sprintf("approval: {tools: [shell], write: [/dev/shm]}\nsteps: [{shell: '%s'}]", command))
		s.run(0, "run", "r.yaml")
	}
}
