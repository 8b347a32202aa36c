package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// A site is an installation that the built binary works on.
type site struct {
	binary, dir string
	env         []string
}

func (b *bench) site(db, redisURL string) site {
	dir := b.folder()
	env := append(os.Environ(), "REMIT_DATA="+filepath.Join(dir, "data"), "REMIT_DB="+db, "REMIT_REDIS="+redisURL)
	return site{*binary, dir, env}
}

func (s site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// run returns what a command printed, and how long it took.
func (s site) run(args ...string) (string, time.Duration) {
	began := time.Now()
	out, err := s.command(args...).Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%v: %w: %s", args, err, failure.Stderr)
	}
	must(err)
	return string(out), time.Since(began)
}

func (s site) write(name, text string) {
	path := filepath.Join(s.dir, name)
	must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
}

func (s site) apply(routine string) {
	s.write("noop.yaml", routine)
	s.run("apply", "noop.yaml")
}

// A server is a running `remit serve`.
type server struct{ *exec.Cmd }

func (s site) serve(args ...string) server {
	cmd := s.command(append([]string{"serve", "--listen", "127.0.0.1:0", "--slots", strconv.Itoa(*slots)}, args...)...)
	log := bufio.NewScanner(get(cmd.StderrPipe()))
	must(cmd.Start())
	for log.Scan() && !strings.Contains(log.Text(), "msg=started") {
	}
	go func() {
		for log.Scan() {
		}
	}()
	time.Sleep(300 * time.Millisecond) // until its worker is listening
	return server{cmd}
}

func (p server) kill() {
	_ = p.Process.Kill() // it may have been killed before
	_ = p.Wait()
}

// cpu returns the processor time that the server has used.
func (p server) cpu() (total time.Duration) {
	for _, path := range get(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.Process.Pid))) {
		total += time.Duration(get(strconv.ParseInt(strings.Fields(string(get(os.ReadFile(path))))[0], 10, 64)))
	}
	return total
}

// memory describes the server's resident memory, and how much of that is not the binary's own pages.
func (p server) memory() string {
	status := string(get(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))))
	megabytes := func(field string) int {
		_, rest, _ := strings.Cut(status, field)
		return get(strconv.Atoi(strings.Fields(rest)[0])) * 1024 / 1e6
	}
	return fmt.Sprintf("%d MB resident, %d MB of it anonymous", megabytes("VmRSS:"), megabytes("RssAnon:"))
}

func (s site) batch(n int) time.Duration {
	s.write("batch.jsonl", strings.Repeat("{}\n", n))
	out, took := s.run("trigger", "noop", "--batch", "batch.jsonl", "--wait")
	if got := strings.Count(out, "succeeded"); got != n {
		panic(fmt.Sprintf("%d of %d jobs succeeded", got, n))
	}
	return took
}

func (b *bench) batch(name string, db func() string, redisURL string) side {
	return side{name, func() time.Duration {
		s := b.site(db(), redisURL)
		s.apply(noopRoutine)
		defer s.serve().kill()
		return s.batch(*jobs)
	}}
}

// sandbox times the calls of a real job, by its own events.
func (b *bench) sandbox() {
	const steps = 100
	s := b.site("", "")
	call := func(where jobctx.Exec) time.Duration {
		list := strings.Repeat("- shell: 'true'\n", steps)
		s.write("r.yaml", fmt.Sprintf("approval: {tools: [shell], exec: %s}\nsteps:\n%s", where, list))
		out, _ := s.run("run", "r.yaml", "--json")
		var ends []time.Time
		for line := range strings.Lines(out) {
			var e jobctx.Event
			if must(json.Unmarshal([]byte(line), &e)); e.Type == jobctx.CallEnd {
				ends = append(ends, e.Time)
			}
		}
		return ends[steps-1].Sub(ends[0]) / (steps - 1)
	}
	var plain, host, confined []time.Duration
	for range *rounds {
		began := time.Now()
		for range steps {
			must(exec.Command("bash", "-c", "true").Run())
		}
		plain = append(plain, time.Since(began)/steps)
		host = append(host, call(jobctx.ExecHost))
		confined = append(confined, call(jobctx.ExecSandbox))
	}
	span("plain bash", median(plain))
	span("a whole step on the host, with its journal", median(host))
	span("a whole step in the sandbox, with its journal", median(confined))
	span("added to plain bash", median(confined)-median(plain))
	ratio("sandboxed step to plain bash", median(confined).Seconds(), median(plain).Seconds())
}
