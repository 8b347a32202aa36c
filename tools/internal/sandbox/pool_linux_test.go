package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

// idleOf returns the process ids of a group's idle supervisors.
func idleOf(group string) (pids []int) {
	supervisors.mu.Lock()
	defer supervisors.mu.Unlock()
	for _, p := range supervisors.idle {
		if p.kind.group == group {
			pids = append(pids, p.process.Pid)
		}
	}
	return pids
}

// keepIdle waits for the fixture's supervisor to be idle, and keeps it so however slow the test is.
func (f *fixture) keepIdle() (pid int) {
	f.Helper()
	testkit.Await(f.T, "an idle supervisor", func() bool {
		supervisors.mu.Lock()
		defer supervisors.mu.Unlock()
		for _, p := range supervisors.idle {
			if p.kind.group == f.Group && p.expiry.Stop() {
				pid = p.process.Pid
			}
		}
		return pid != 0
	})
	return pid
}

// twice runs two scripts under one supervisor.
func (f *fixture) twice(first, second func()) {
	f.Helper()
	f.Group = f.root
	first()
	pid := f.keepIdle()
	second()
	if again := f.keepIdle(); again != pid {
		f.Errorf("the second command had supervisor %d, and the first had %d", again, pid)
	}
}

func TestNothingPassesToASupervisorsNextCommand(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		clean := f.Command
		var descriptors string
		f.twice(func() {
			f.Read, f.Env = []string{f.root + "/outside"}, append(f.Env, "TOKEN=hunter2")
			descriptors, _ = f.shell("ls /proc/self/fd; cat $ROOT/outside/secret > $TMPDIR/left; umask 777; ulimit -n 20")
			f.holds("outside/secret", "hunter2")
		}, func() {
			f.Read, f.Env = clean.Read, clean.Env
			script := `ls /proc/self/fd
				cat $ROOT/outside/secret $TMPDIR/left /proc/$PPID/root$ROOT/outside/secret 2>/dev/null
				[ $(umask) != 0777 ] && [ $(ulimit -n) != 20 ] && echo -n "$TOKEN"`
			if got, code := f.shell(script); code != 0 || got != descriptors {
				f.Errorf("the next command exited with %d and saw:\n%s\nwant only:\n%s", code, got, descriptors)
			}
		})
	})
}

func TestEachCommandHasNamespacesOfItsOwn(t *testing.T) {
	f := newFixture(t, Command{Mechanism: Namespaces})
	f.needs("python3", "ipcmk")
	// The closed connection keeps its port for a minute, and the memory stays until it is removed.
	const script = `test -z "$(ls /dev/shm)"; touch /dev/shm/left
		test $(wc -l < /proc/sysvipc/shm) = 1; ipcmk -M 4096
		python3 -c "
import socket
server = socket.socket()
server.bind(('127.0.0.1', 7001))
server.listen()
client = socket.create_connection(('127.0.0.1', 7001))
server.accept()[0].close()
print('bound')"`
	run := func() { f.succeeds(script, "bound") }
	f.twice(run, run)
}

// The supervisor keeps the host's tree for its next command, so it must not show its mounts or its root.
func TestACommandCannotLookIntoItsSupervisor(t *testing.T) {
	f := newFixture(t, Command{Mechanism: Namespaces})
	script := `cat /proc/1/mountinfo /proc/1/task/*/mountinfo /proc/1/net/dev /proc/1/root$ROOT/outside/secret 2>/dev/null
		test -d /proc/$$ && test ! -d /proc/1 && echo -n hidden`
	if got, _ := f.shell(script); got != "hidden" {
		t.Errorf("the command saw:\n%s", got)
	}
}

func TestASupervisorKeepsNothingOpenOfEarlierCommands(t *testing.T) {
	if os.Geteuid() != 0 {
		return // only root can look into a supervisor
	}
	eachMechanism(t, func(f *fixture) {
		f.Group, f.Sockets = f.root, []string{f.work}
		open := func() int {
			f.succeeds("chmod 600 file; (: > /dev/tcp/127.0.0.1/0) 2>/dev/null || echo refused", "refused")
			entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", f.keepIdle()))
			must(f.T, err)
			return len(entries)
		}
		open() // the runtime opens some of its own at first
		if second, third := open(), open(); third != second {
			f.Errorf("it has %d descriptors after two commands, and %d after three", second, third)
		}
	})
}

func TestWhoGetsAnIdleSupervisor(t *testing.T) {
	parentOf := func(c Command) string {
		var output bytes.Buffer
		c.Host, c.Args, c.Output = true, []string{"sh", "-c", "echo $PPID"}, &output
		_, err := Run(t.Context(), c)
		must(t, err)
		return strings.TrimSpace(output.String())
	}
	f := &fixture{T: t, Command: Command{Group: t.TempDir()}}
	first := parentOf(f.Command)
	pid := f.keepIdle()
	bounded := Command{Group: f.Group, Resources: jobctx.Resources{Processes: 10}}
	for name, c := range map[string]Command{"another group": {Group: "other"}, "no group": {}, "bounds": bounded} {
		if parentOf(c) == first {
			t.Errorf("a command with %s got it", name)
		}
	}
	if parentOf(f.Command) != first {
		t.Error("a command of its group did not get it")
	}
	f.keepIdle()
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	testkit.Await(t, "its death", func() bool {
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return len(threads) == 1 && bytes.Contains(stat, []byte(") Z"))
	})
	if parentOf(f.Command) == first {
		t.Error("a dead supervisor ran a command")
	}
}

func TestAnIdleSupervisorExits(t *testing.T) {
	var output bytes.Buffer
	c := Command{Host: true, Group: t.TempDir(), Args: []string{"sh", "-c", "echo -n /proc/$PPID"}, Output: &output}
	_, err := Run(context.Background(), c)
	must(t, err)
	testkit.Await(t, "its exit", func() bool { return !fspath.IsDir(output.String()) })
	if idle := idleOf(c.Group); len(idle) > 0 {
		t.Errorf("the pool still has %v", idle)
	}
}

func TestACommandSeesWhatWasMountedJustBefore(t *testing.T) {
	f := newFixture(t, Command{Mechanism: Namespaces})
	f.Group = f.root
	f.succeeds("mkdir disk", "")
	earlier := f.keepIdle()
	if syscall.Mount("tmpfs", f.work+"/disk", "tmpfs", 0, "") != nil {
		return // it takes root
	}
	defer func() { must(t, syscall.Unmount(f.work+"/disk", syscall.MNT_DETACH)) }()
	f.put("work/disk/backup", "mounted")
	f.succeeds("cat disk/backup", "mounted")
	if !slices.Contains(idleOf(f.Group), earlier) {
		t.Error("it had the supervisor that knows the old mounts")
	}
}
