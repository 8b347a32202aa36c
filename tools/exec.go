package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/sandbox"
)

// maxVariable is the most that the kernel passes in one environment variable, with room for its name.
const maxVariable = 120 << 10

// bash is the worker's own, so that a step's PATH cannot choose another.
var bash = sync.OnceValue(func() string {
	if path, err := exec.LookPath("bash"); err == nil && filepath.IsAbs(path) {
		return path
	}
	return "/bin/bash"
})

// Exec runs text in bash, in the workspace, with a clean environment, and writes
// its output to the call. It is confined to the scopes unless every layer says
// exec: host. No process outlives it. It needs a call whose Intent has Shell set.
func (c *Call) Exec(ctx context.Context, text string, stdin io.Reader) (exitCode int, err error) {
	if !c.live() {
		return -1, errClosed
	}
	if !c.ruling.intent.Shell {
		return -1, errors.New("the call was not allowed to run commands: its Intent must set Shell")
	}
	s, r := c.session, c.ruling
	cmd := sandbox.Command{Dir: s.workspace, Host: true}
	if r.exec == jobctx.ExecHost {
		cmd.Env = s.host.toolchains.HostEnv()
	} else {
		cmd = s.confine(r)
		home := s.cacheHome()
		if err = os.MkdirAll(home, 0o700); err == nil {
			cmd.Env, err = s.host.toolchains.Env(home)
		}
		if err != nil {
			return -1, fmt.Errorf("prepare the sandbox's home: %w", err)
		}
		cmd.Proxy, cmd.Loopback = c.guard(c.advise).Handler(), r.loopback()
	}
	if cmd.Env, err = c.environment(cmd.Env); err != nil {
		return -1, err
	}
	if cmd.StartBy = s.claim.Deadline(); c.guarded {
		cmd.Lease = s.claim.Deadline
	}
	// Without --norc, bash reads ~/.bashrc when its input is a socket.
	cmd.Args, cmd.Stdin, cmd.Output = []string{bash(), "--norc", "-c", "--", text, "bash"}, stdin, c
	exitCode, err = sandbox.Run(ctx, cmd)
	if err == nil && !cmd.Host {
		c.adviseOnPaths(cmd, exitCode != 0)
	}
	return exitCode, err
}

func (c *Call) environment(base []string) ([]string, error) {
	job := c.session.job
	vars := jobctx.Vars{}
	for _, entry := range base {
		name, value, _ := strings.Cut(entry, "=")
		vars[name] = value
	}
	vars["REMIT_JOB"], vars["REMIT_ROUTINE"] = string(job.ID), job.Routine
	if job.ScheduledAt != nil {
		vars["REMIT_SCHEDULED_AT"] = job.ScheduledAt.UTC().Format(time.RFC3339)
	}
	fits := func(value string) bool { return len(value) <= maxVariable && !strings.ContainsRune(value, 0) }
	for name, value := range job.Plan.Inputs {
		if fits(value) {
			vars[template.InputVariable(name)] = value
		} else {
			_, _ = fmt.Fprintf(c, "remit: $%s is not set, because the input is over 120 KiB or holds a NUL; pass it as stdin\n", template.InputVariable(name))
		}
	}
	maps.Copy(vars, c.ruling.env)
	maps.Copy(vars, c.secrets)
	env := make([]string, 0, len(vars))
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if !fits(vars[name]) {
			return nil, fmt.Errorf("env %s is over 120 KiB or holds a NUL; pass it as stdin", name)
		}
		env = append(env, name+"="+vars[name])
	}
	return env, nil
}

// loopback lists the ports of the host's own loopback that the call may reach.
func (r *ruling) loopback() (ports []int) {
	for _, entry := range r.scopes().Network {
		if ad := parseEntry(entry); ad.Host == "localhost" || net.ParseIP(ad.Host).IsLoopback() {
			if ports = append(ports, ad.Port); ad.entry() == entry && !strings.Contains(entry, ":") {
				ports = append(ports, 80)
			}
		}
	}
	return ports
}
