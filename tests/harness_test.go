package tests

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

// binary is the remit under test, built once. REMIT_TEST_BINARY names one to use instead.
var binary string

func TestMain(m *testing.M) {
	flag.Parse()
	dir, err := os.MkdirTemp("", "remit-binary-")
	if err != nil {
		log.Fatal(err)
	}
	if binary = os.Getenv("REMIT_TEST_BINARY"); binary == "" {
		binary = filepath.Join(dir, "remit")
		if out, err := exec.Command("go", "build", "-o", binary, "../cmd/remit").CombinedOutput(); err != nil {
			log.Fatalf("build remit: %v\n%s", err, out)
		}
	}
	code := m.Run()
	testkit.Shutdown()
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// A site is one installation: a folder to work in, with a workspace "ws" in it, and a data folder beside it.
type site struct {
	t   *testing.T
	dir string
	// env is added to that of every command. Later entries win.
	env []string
}

func newSite(t *testing.T) *site {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+w", root).Run() }) // Go's module cache is read-only
	s := &site{t: t, dir: filepath.Join(root, "home"), env: []string{"REMIT_DATA=" + filepath.Join(root, "data")}}
	if err := os.MkdirAll(s.path("ws"), 0o755); err != nil {
		t.Fatal(err)
	}
	return s
}

// with returns the same site with more variables.
func (s *site) with(env ...string) *site { return &site{s.t, s.dir, slices.Concat(s.env, env)} }

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) dataDir() string { return filepath.Join(filepath.Dir(s.dir), "data") }

func (s *site) write(name, text string) {
	s.t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(s.path(name)), 0o755), os.WriteFile(s.path(name), []byte(text), 0o755)); err != nil {
		s.t.Fatal(err)
	}
}

// read returns a file's text, or "" if it does not exist.
func (s *site) read(name string) string {
	text, _ := os.ReadFile(s.path(name))
	return string(text)
}

func (s *site) exists(name string) bool {
	_, err := os.Lstat(s.path(name))
	return err == nil
}

func (s *site) wantFile(name, want string) {
	s.t.Helper()
	if got := s.read(name); got != want || want == "" && s.exists(name) {
		s.t.Fatalf("%s holds %q (exists: %v), want %q", name, got, s.exists(name), want)
	}
}

func (s *site) awaitFile(name string) {
	s.t.Helper()
	testkit.Await(s.t, name, func() bool { return s.read(name) != "" })
}

// command never passes on the developer's own Remit settings, model endpoints or keys.
func (s *site) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.WaitDelay = s.dir, 5*time.Second
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "REMIT_") || strings.HasPrefix(v, "ANTHROPIC_") || strings.HasPrefix(v, "OPENAI_")
	}), s.env...)
	return cmd
}

// sh runs set-up text in bash, outside Remit.
func (s *site) sh(text string) string {
	s.t.Helper()
	cmd := s.command("bash", "-ec", text)
	cmd.Env = append(cmd.Env, "GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", text, err, out)
	}
	return strings.TrimSpace(string(out))
}

// A transcript collects a stream while others read it.
type transcript struct {
	mu   sync.Mutex
	text []byte
}

func (w *transcript) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p...)
	return len(p), nil
}

func (w *transcript) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return string(w.text)
}

// A process is a remit that has been started. It is killed when the test ends.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
}

func (s *site) start(args ...string) *process { return s.launch(s.command(binary, args...)) }

func (s *site) launch(cmd *exec.Cmd) *process {
	s.t.Helper()
	p := &process{t: s.t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	s.t.Cleanup(p.kill)
	return p
}

// serve starts a server on a port of its own, and waits until it is up.
func (s *site) serve(args ...string) *process {
	s.t.Helper()
	return s.daemon(append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
}

// daemon starts a server or a worker, and shows its log if the test fails.
func (s *site) daemon(args ...string) *process {
	s.t.Helper()
	p := s.start(args...)
	s.t.Cleanup(func() {
		if text := p.stderr.String(); s.t.Failed() {
			s.t.Logf("log of %v:\n%s", args, text[max(0, len(text)-4000):])
		}
	})
	p.awaitText("msg=started")
	return p
}

func (p *process) text() string { return p.stdout.String() + p.stderr.String() }

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// awaitText waits for text on either stream.
func (p *process) awaitText(text string) {
	p.t.Helper()
	testkit.Await(p.t, fmt.Sprintf("%q from %v", text, p.cmd.Args[1:]), func() bool { return !p.running() || strings.Contains(p.text(), text) })
	p.says(text)
}

func (p *process) signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// kill is kill -9.
func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

func (p *process) wait() int {
	p.t.Helper()
	testkit.Await(p.t, fmt.Sprintf("the end of %v", p.cmd.Args[1:]), func() bool { return !p.running() })
	return p.cmd.ProcessState.ExitCode()
}

// exits waits for the process and checks its status.
func (p *process) exits(want int) *process {
	p.t.Helper()
	if got := p.wait(); got != want {
		p.t.Fatalf("%v: exit status %d, want %d\n%s", p.cmd.Args[1:], got, want, p.text())
	}
	return p
}

// says checks for texts on either stream.
func (p *process) says(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.text(), text) {
			p.t.Fatalf("%v does not say %q:\n%s", p.cmd.Args[1:], text, p.text())
		}
	}
	return p
}

// run runs remit to its end and checks its exit status.
func (s *site) run(status int, args ...string) *process {
	s.t.Helper()
	return s.start(args...).exits(status)
}

// pipe is run with standard input.
func (s *site) pipe(stdin string, status int, args ...string) *process {
	s.t.Helper()
	cmd := s.command(binary, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return s.launch(cmd).exits(status)
}

// objects decodes a process's JSON lines.
func objects[T any](p *process) (list []T) {
	p.t.Helper()
	for line := range strings.Lines(p.stdout.String()) {
		var v T
		if err := json.Unmarshal([]byte(line), &v); err != nil {
			p.t.Fatalf("%v printed %q: %v", p.cmd.Args[1:], line, err)
		}
		list = append(list, v)
	}
	return list
}

// query runs a command with --json, which must succeed, and decodes its lines.
func query[T any](s *site, args ...string) []T {
	s.t.Helper()
	return objects[T](s.run(0, append(args, "--json")...))
}

// apply writes NAME.yaml and applies it.
func (s *site) apply(name, text string) {
	s.t.Helper()
	s.write(name+".yaml", text)
	s.run(0, "apply", name+".yaml")
}

func (s *site) trigger(name string, args ...string) string {
	s.t.Helper()
	return string(query[jobctx.Job](s, append([]string{"trigger", name}, args...)...)[0].ID)
}

func (s *site) job(id string) jobctx.Job {
	s.t.Helper()
	return query[jobctx.Job](s, "show", id)[0]
}

func (s *site) jobs(args ...string) []jobctx.Job {
	s.t.Helper()
	return query[jobctx.Job](s, append([]string{"jobs", "--limit", "1000000"}, args...)...)
}

// latest returns the id of the newest job.
func (s *site) latest() string {
	s.t.Helper()
	return string(s.jobs("--limit", "1")[0].ID)
}

// events returns a job's events of a type, or all of them for "".
func (s *site) events(id string, kind jobctx.EventType) []jobctx.Event {
	s.t.Helper()
	return slices.DeleteFunc(query[jobctx.Event](s, "logs", id), func(e jobctx.Event) bool { return kind != "" && e.Type != kind })
}

// awaitEnd waits for a job's end and checks its state and reason.
func (s *site) awaitEnd(id string, state jobctx.State, reason jobctx.Reason) jobctx.Job {
	s.t.Helper()
	story := s.run(0, "logs", "-f", id)
	job := s.job(id)
	if job.State != state || job.Reason != reason {
		s.t.Fatalf("job is %s (%s), want %s (%s)\n%s", job.State, job.Reason, state, reason, story.text())
	}
	return job
}

// awaitAsk waits until exactly one ask is pending.
func (s *site) awaitAsk() jobctx.Approval {
	s.t.Helper()
	var asks []jobctx.Approval
	testkit.Await(s.t, "an ask", func() bool { asks = query[jobctx.Approval](s, "approvals"); return len(asks) == 1 })
	return asks[0]
}

// withRedis gives the site a real Redis.
func (s *site) withRedis() *testkit.Server {
	s.t.Helper()
	server := testkit.Redis(s.t)
	s.env = append(s.env, "REMIT_REDIS="+server.URL)
	return server
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openPolicy lets a worker run whatever its jobs may.
const openPolicy = `approval: {tools: ["*"], read: ["*"], write: ["*"], network: ["*"], secrets: ["*"], exec: host}`
