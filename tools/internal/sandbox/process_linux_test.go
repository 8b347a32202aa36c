package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/remit-run/remit/tools/internal/toolchain"
)

// TestMain doubles as a worker that tests can kill and freeze.
func TestMain(m *testing.M) {
	root, mechanism := os.Getenv("SANDBOX_TEST_WORKER"), os.Getenv("SANDBOX_TEST_MECHANISM")
	if root == "" {
		os.Exit(m.Run())
	}
	lease, _ := time.ParseDuration(os.Getenv("SANDBOX_TEST_LEASE"))
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM)
	_, err := Run(context.Background(), Command{
		Args: []string{"bash", "-c", spread + "wait"}, Env: []string{"PATH=/usr/bin:/bin", "ROOT=" + root},
		Dir: root + "/work", Write: []string{root + "/work"}, Host: mechanism == "", Mechanism: Mechanism(mechanism),
		Lease: func() time.Time { return time.Now().Add(lease) },
	})
	fmt.Print(err)
}

// spread leaves three sleepers named after $ROOT: a child, an orphan in a new
// session, and one that ignores signals.
const spread = `nap='touch $0; exec -a $ROOT sleep 120'
bash -c "$nap" a &
(setsid bash -c "$nap" b &)
(trap '' TERM HUP INT; setsid bash -c "$nap" c) &
until [ -e a -a -e b -a -e c ]; do sleep 0.01; done
`

func (f *fixture) sleepers() (count int) {
	lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range lines {
		if line, _ := os.ReadFile(path); bytes.HasPrefix(line, []byte(f.root+"\x00")) {
			count++
		}
	}
	return count
}

func (f *fixture) awaitSleepers(want int) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); f.sleepers() != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("%d processes are running, want %d", f.sleepers(), want)
		}
	}
}

func eachSupervision(t *testing.T, test func(f *fixture)) {
	for name, c := range map[string]Command{"host": {Host: true}, "namespaces": {Mechanism: Namespaces}, "landlock": {Mechanism: Landlock}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, c))
		})
	}
}

func (f *fixture) startWorker(lease time.Duration) (*exec.Cmd, *bytes.Buffer) {
	var output bytes.Buffer
	worker := exec.Command("/proc/self/exe")
	worker.Env = []string{"SANDBOX_TEST_WORKER=" + f.root, "SANDBOX_TEST_MECHANISM=" + string(f.Mechanism), "SANDBOX_TEST_LEASE=" + lease.String()}
	worker.Stdout, worker.SysProcAttr = &output, &syscall.SysProcAttr{Setpgid: true}
	must(f.T, worker.Start())
	f.Cleanup(func() { _, _ = worker.Process.Kill(), worker.Wait() })
	f.awaitSleepers(3)
	return worker, &output
}

func TestExitEndsTheTree(t *testing.T) {
	eachSupervision(t, func(f *fixture) {
		f.succeeds(spread+"sleep 0.1", "")
		if n := f.sleepers(); n != 0 {
			f.Errorf("%d processes outlived Run", n)
		}
	})
}

func TestCancelEndsTheTree(t *testing.T) {
	eachSupervision(t, func(f *fixture) {
		ctx, cancel := context.WithCancel(f.Context())
		defer cancel()
		f.Args = []string{"bash", "-c", spread + "wait"}
		done := make(chan error, 1)
		go func() { _, err := Run(ctx, f.Command); done <- err }()
		f.awaitSleepers(3)
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) || f.sleepers() != 0 {
			f.Errorf("got %v with %d processes left", err, f.sleepers())
		}
	})
}

func TestKilledWorkerLeavesNoProcess(t *testing.T) {
	for name, sign := range map[string]int{"process": 1, "group": -1} {
		t.Run(name, func(t *testing.T) {
			eachSupervision(t, func(f *fixture) {
				worker, _ := f.startWorker(time.Hour) // so that it is not the lease that ends them
				must(f.T, syscall.Kill(sign*worker.Process.Pid, syscall.SIGKILL))
				f.awaitSleepers(0)
			})
		})
	}
}

func TestFrozenWorkerLosesItsCommand(t *testing.T) {
	eachSupervision(t, func(f *fixture) {
		const lease = 3 * time.Second // a busy machine must manage a renewal in this time
		worker, output := f.startWorker(lease)
		must(f.T, syscall.Kill(-worker.Process.Pid, syscall.SIGINT))
		must(f.T, syscall.Kill(-worker.Process.Pid, syscall.SIGTERM))
		time.Sleep(lease + leasePoll) // past the first lease
		if n := f.sleepers(); n != 3 {
			f.Fatalf("%d of 3 processes survived renewals and signals to the worker's group", n)
		}
		must(f.T, syscall.Kill(-worker.Process.Pid, syscall.SIGSTOP))
		f.awaitSleepers(0)
		must(f.T, worker.Process.Signal(syscall.SIGCONT))
		if err := worker.Wait(); err != nil || output.String() != ErrLeaseExpired.Error() {
			f.Errorf("the worker ended with %v and %q", err, output)
		}
	})
}

func TestExpiredLeaseStartsNothing(t *testing.T) {
	eachSupervision(t, func(f *fixture) {
		// With one good answer, the lease passes after Run's own check.
		for _, good := range []int{0, 1} {
			f.Args, f.Lease = []string{"bash", "-c", "echo x > ran"}, func() time.Time {
				if good--; good >= 0 {
					return time.Now().Add(time.Hour)
				}
				return time.Time{}
			}
			if _, err := Run(f.Context(), f.Command); !errors.Is(err, ErrLeaseExpired) {
				f.Errorf("got %v", err)
			}
			f.holds("work/ran", "")
		}
	})
}

func TestACommandStartsInTimeOrNotAtAll(t *testing.T) {
	eachSupervision(t, func(f *fixture) {
		f.Args, f.StartBy = []string{"bash", "-c", "echo x > ran"}, time.Now()
		if _, err := Run(f.Context(), f.Command); !errors.Is(err, ErrLeaseExpired) {
			f.Errorf("got %v", err)
		}
		f.holds("work/ran", "")
	})
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		other := exec.Command("sleep", "600")
		other.Args[0], other.Env, other.SysProcAttr = f.root, []string{"TOKEN=hunter2"}, &syscall.SysProcAttr{Setpgid: true}
		must(f.T, other.Start())
		defer func() { _, _ = other.Process.Kill(), other.Wait() }()
		f.Env = append(f.Env, "OTHER="+strconv.Itoa(other.Process.Pid))
		f.fails("kill -9 $OTHER", "kill -9 -- -$OTHER", "cat /proc/$OTHER/environ", "true < /proc/$OTHER/mem",
			"prlimit --pid $OTHER --nofile=1", "renice -n 5 -p $OTHER", "true < /proc/$PPID/mem")
		f.succeeds(`kill -9 $PPID || true; sleep 9 & kill $!; wait $! || echo $?; timeout 0.01 sleep 9 || echo $?`, "143\n124")
		if f.sleepers() != 1 {
			f.Error("a process outside the sandbox was killed")
		}
	})
}

// BenchmarkOverhead alternates a sandboxed bash with a plain one.
func BenchmarkOverhead(b *testing.B) {
	dir := b.TempDir()
	for _, mechanism := range []Mechanism{Namespaces, Landlock, "host"} {
		b.Run(string(mechanism), func(b *testing.B) {
			tools := toolchain.Discover(nil)
			c := Command{
				Args: []string{"/bin/bash", "-c", "true"}, Dir: dir, Write: []string{dir}, Toolchains: tools.Read(),
				Proxy: http.NotFoundHandler(), Mechanism: mechanism, Host: mechanism == "host",
			}
			must(b, Check(c))
			var plain, confined time.Duration
			for b.Loop() {
				start := time.Now()
				must(b, (&exec.Cmd{Path: c.Args[0], Args: c.Args, Env: []string{}}).Run())
				middle := time.Now()
				if code, err := Run(b.Context(), c); code != 0 {
					b.Fatal(code, err)
				}
				plain, confined = plain+middle.Sub(start), confined+time.Since(middle)
			}
			b.ReportMetric((confined-plain).Seconds()*1000/float64(b.N), "added-ms")
			b.ReportMetric(confined.Seconds()/plain.Seconds(), "x-bash")
		})
	}
}
