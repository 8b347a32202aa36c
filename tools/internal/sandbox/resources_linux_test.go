package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// exceeds runs a script that stops by itself, and would then write the file "survived".
func (f *fixture) exceeds(script string, want jobctx.Resources) {
	f.Helper()
	c := f.Command
	c.Args = []string{"bash", "-c", script + "\nsleep 10; echo yes >survived"}
	_, err := Run(f.Context(), c)
	if over, ok := errors.AsType[*LimitError](err); !ok || over.Limit != want {
		f.Errorf("%s: got %v, want the limit %s", script, err, want)
	}
	f.holds("work/survived", "")
}

func TestResourcesBoundTheWholeTree(t *testing.T) {
	test := func(f *fixture) {
		f.needs("python3")
		f.Resources = jobctx.Resources{Memory: 64 << 20, Processes: 20}
		memory, processes := jobctx.Resources{Memory: 64 << 20}, jobctx.Resources{Processes: 20}
		const hold = `import time; held = b"x" * (30 << 20); time.sleep(10)`
		f.exceeds("for i in {1..40}; do (setsid sleep 10 &); done", processes)
		f.exceeds("f() { [ $1 = 0 ] || { f $(($1 - 1)) & f $(($1 - 1)) & }; sleep 10; }; f 6", processes) // 254 at most
		f.exceeds("for i in 1 2 3; do (setsid "+python(hold)+" &); done", memory)
		f.exceeds(python(`import ctypes, time; ctypes.CDLL(None).prctl(4, 0); held = b"x" * (90 << 20); time.sleep(10)`), memory)
		f.exceeds(python(`import mmap, time; m = mmap.mmap(-1, 90 << 20)
for _ in range(90): m.write(b"x" * (1 << 20))
time.sleep(10)`), memory)
		if f.Mechanism == Namespaces {
			f.exceeds("head -c 90000000 /dev/zero >/tmp/file", memory)
		}
		// Neither threads, nor pages that forks share, nor reserved addresses, nor processes that have ended count.
		f.succeeds("for i in {1..40}; do /bin/true; done; "+python(`import mmap, os, threading, time
held, reserved = b"x" * (30 << 20), mmap.mmap(-1, 1 << 30)
os.fork(); os.fork()
for _ in range(25): threading.Thread(target=time.sleep, args=[0.2]).start()`)+"; echo within", "within")
	}
	for name, c := range map[string]Command{"namespaces": {Mechanism: Namespaces}, "landlock": {Mechanism: Landlock}, "host": {Host: true}} {
		t.Run(name, func(t *testing.T) {
			c.Grace = 5 * time.Second
			test(newFixture(t, c))
		})
	}
}

// A folder stands in for the kernel's, so this shows only what is written and read.
func TestACgroupGetsTheBounds(t *testing.T) {
	group := cgroup(t.TempDir()).enclose(1234, jobctx.Resources{Memory: 1 << 30, Processes: 9})
	for file, want := range map[string]string{"memory.max": "1090519040", "memory.oom.group": "1", "pids.max": "640", "cgroup.procs": "1234"} {
		if got, err := os.ReadFile(filepath.Join(string(group), file)); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", file, got, err, want)
		}
	}
	for events, want := range map[string]bool{
		"max 3\noom 0\noom_kill 0\n": false, "max 0\noom 0\noom_kill 1\n": false, "max 9\noom 1\noom_kill 2\n": true,
	} {
		must(t, group.set("memory.events", events))
		if group.ranOutOfMemory() != want {
			t.Errorf("%q: want %v", events, want)
		}
	}
}
