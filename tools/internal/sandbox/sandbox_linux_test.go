package sandbox

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const ordinaryVariable = "SANDBOX_TEST_ORDINARY"

// TestAsOrdinaryUser runs every other test again without root.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		return // the other tests are already doing so
	}
	dir, err := os.MkdirTemp("", "ordinary")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	binary, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	must(t, os.WriteFile(dir+"/test", binary, 0o755))
	must(t, os.Chown(dir, 65534, 65534))
	cmd := exec.Command(dir+"/test", "-test.timeout=5m")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, ordinaryVariable + "=1"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// A fixture is a workspace with a secret beside it, and a command to run there.
type fixture struct {
	*testing.T
	Command
	root, work string
}

// eachMechanism also uses each as on Linux 6.8, whose Landlock is version 4.
func eachMechanism(t *testing.T, test func(f *fixture)) {
	for name, c := range map[string]Command{
		"namespaces": {Mechanism: Namespaces}, "namespaces-v4": {Mechanism: Namespaces, maxABI: 4},
		"landlock": {Mechanism: Landlock}, "landlock-v4": {Mechanism: Landlock, maxABI: 4},
	} {
		t.Run(name, func(t *testing.T) { test(newFixture(t, c)) })
	}
}

func newFixture(t *testing.T, c Command) *fixture {
	if err := Check(c); err != nil {
		t.Skipf("support for %s is not installed: %v", c.Mechanism, err)
	}
	root, err := os.MkdirTemp("", "box") // short enough for unix sockets
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	root, err = filepath.EvalSymlinks(root)
	must(t, err)
	c.Group = "tests" // so that most commands get a supervisor that has had another
	f := &fixture{T: t, Command: c, root: root, work: root + "/work"}
	f.put("work/file", "mine")
	f.put("outside/secret", "hunter2")
	f.Dir, f.Write, f.Env = f.work, []string{f.work}, []string{"PATH=/usr/bin:/bin", "ROOT=" + root}
	return f
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) put(name, content string) string {
	path := filepath.Join(f.root, name)
	must(f.T, os.MkdirAll(filepath.Dir(path), 0o755))
	must(f.T, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// holds asserts a file's content on the host. Empty means that it is absent.
func (f *fixture) holds(name, want string) {
	f.Helper()
	got, err := os.ReadFile(filepath.Join(f.root, name))
	if string(got) != want || (want == "") != errors.Is(err, os.ErrNotExist) {
		f.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (f *fixture) shell(script string) (string, int) {
	f.Helper()
	var output bytes.Buffer
	c := f.Command
	c.Args, c.Output = []string{"bash", "-c", script}, &output
	code, err := Run(f.Context(), c)
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, &output)
	}
	return output.String(), code
}

func (f *fixture) succeeds(script, want string) {
	f.Helper()
	if output, code := f.shell("set -e; " + script); code != 0 || !strings.Contains(output, want) {
		f.Errorf("%s: exit %d, want 0 and %q in:\n%s", script, code, want, output)
	}
}

func (f *fixture) fails(scripts ...string) {
	f.Helper()
	for _, script := range scripts {
		if output, code := f.shell(script); code == 0 || code == 127 || strings.Contains(output, "hunter2") {
			f.Errorf("%s: exit %d, want a refusal:\n%s", script, code, output)
		}
	}
}

// refused asserts that neither Check nor Run accepts the command.
func (f *fixture) refused() {
	f.Helper()
	c := f.Command
	c.Args = []string{"bash", "-c", "echo ran > $ROOT/work/ran"}
	_, err := Run(f.Context(), c)
	for _, err := range []error{err, Check(c)} {
		if refusal, ok := errors.AsType[*UnenforceableError](err); !ok || refusal.Remedy == "" {
			f.Errorf("got %v, want a refusal with a remedy", err)
		}
	}
	f.holds("work/ran", "")
}

func (f *fixture) needs(programs ...string) {
	for _, program := range programs {
		if !exists("/usr/bin/" + program) {
			f.Skipf("%s is not installed", program)
		}
	}
}

func TestStreamsEnvironmentAndExitCode(t *testing.T) {
	t.Setenv("WORKER_TOKEN", "hunter2")
	eachSupervision(t, func(f *fixture) {
		f.Stdin, f.Env = strings.NewReader("in\n"), append(f.Env, "A=1", "A=2")
		output, code := f.shell(`cat; echo err >&2; echo $A$WORKER_TOKEN >/dev/stdout; cat <(echo sub); ls /proc/self/fd; exit 7`)
		if want := "in\nerr\n2\nsub\n0\n1\n2\n3\n"; output != want || code != 7 {
			f.Errorf("got %q and %d, want %q and 7", output, code, want)
		}
		f.Stdin = nil
		if output, code := f.shell(`head -c 3000000 /dev/zero; kill -9 $$`); len(output) != 3000000 || code != 137 {
			f.Errorf("got %d bytes and exit %d", len(output), code)
		}
		f.Args = []string{"no-such-program"}
		if _, err := Run(f.Context(), f.Command); err == nil || !strings.Contains(err.Error(), "PATH") {
			f.Errorf("a missing program gave %v", err)
		}
	})
}

func TestForcedMechanism(t *testing.T) {
	f := newFixture(t, Command{Mechanism: Landlock})
	f.Mechanism = ""
	t.Setenv(forceVariable, "landlock")
	if got := Probe().Mechanism; got != Landlock {
		t.Errorf("Probe chose %s", got)
	}
	f.succeeds("echo $TMPDIR", "remit-")
	for _, value := range []string{"none", "host", "namespace"} {
		t.Setenv(forceVariable, value)
		f.refused()
		if report := Probe(); report.Mechanism != None || report.Findings[2].Remedy == "" {
			t.Errorf("with %s, Probe gave %+v", value, report)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
