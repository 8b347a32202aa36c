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

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/internal/wakeup"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/egress"
	"github.com/remit-run/remit/tools/internal/sandbox"
)

const (
	// maxOutage is how long past its lease a command may run while its worker cannot reach the database.
	maxOutage = time.Minute
	// signOfLife is how long such a command runs on without word from the worker.
	// It is less than a healthy lease has left, so that it adds nothing for a worker that freezes.
	signOfLife = 2 * time.Second
	// maxNamed bounds the killed processes that a result names.
	maxNamed = 20
)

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
	return c.exec(ctx, text, stdin, func(*sandbox.Command) {})
}

// exec is Exec with a last change to the command.
func (c *Call) exec(
	ctx context.Context, text string, stdin io.Reader, adjust func(*sandbox.Command),
) (exitCode int, err error) {
	if !c.live() {
		return -1, errClosed
	}
	if !c.decision.intent.Shell {
		return -1, errors.New("the call was not allowed to run commands: its Intent must set Shell")
	}
	s, r := c.session, c.decision
	cmd := sandbox.Command{Dir: s.workspace, Host: true}
	var direct *egress.Direct
	if r.exec == jobctx.ExecHost {
		if err := c.refuseOnHost(); err != nil {
			return -1, err
		}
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
		cmd.Env = append(cmd.Env, "SHELL="+bash()) // or bash looks the user up, which tries a socket each time
		if direct, err = c.connect(&cmd); err != nil {
			return -1, err
		}
		if r.within != "" {
			cmd.Tmp = s.stepTemp(r.within)
			if err := os.MkdirAll(cmd.Tmp, 0o700); err != nil {
				return -1, fmt.Errorf("make the step's temporary folder: %w", err)
			}
		}
	}
	if cmd.Env, err = c.environment(cmd.Env); err != nil {
		return -1, err
	}
	stop := execution.StopOf(ctx)
	if stop.Track != nil {
		release := stop.Track()
		defer release()
	}
	cmd.StartBy, cmd.Lease = s.claim.Lease.Deadline(), c.commandLease
	cmd.Timeout, cmd.Kill = stop.Timeout, stop.Kill
	cmd.Resources = r.scopes().Resources
	cmd.Group = s.cacheHome() // commands that share a home folder can already affect each other
	cmd.Grace = execution.StopGrace(r.step)
	cmd.Killed = func(names []string) { c.reportKilled(names, cmd.Grace) }
	// Without --norc, bash reads ~/.bashrc when its input is a socket.
	cmd.Args = slices.Concat([]string{bash(), "--norc"}, c.bashOptions(), []string{"-c", "--", text, "bash"})
	cmd.Stdin = stdin
	cmd.Output, cmd.Errors = c.output().commandWriters()
	adjust(&cmd)
	exitCode, err = sandbox.Run(ctx, cmd)
	c.exitCode = max(exitCode, 0)
	if errors.Is(err, sandbox.ErrTimedOut) {
		// The worker's own timer is due as well, and its cause says which timeout this was.
		wakeup.Sleep(ctx, time.Second)
	}
	if over, ok := errors.AsType[*sandbox.LimitError](err); ok {
		err = r.overLimit(over)
	}
	if r.offline != nil && exitCode != 0 {
		c.tell("the command had no network and no secrets, because " + offlineReason)
	}
	if !cmd.Host {
		c.adviseOnMisses(direct.Misses(), text, exitCode != 0)
		c.adviseOnSockets()
	}
	if err == nil && !cmd.Host {
		c.adviseOnPaths(cmd, exitCode != 0)
		c.adviseOnLandlock(exitCode != 0)
	}
	return exitCode, err
}

// overLimit returns the failure of a command that went past a bound, and names the layer that set it.
func (r *decision) overLimit(over *sandbox.LimitError) error {
	var setBy string
	for _, l := range r.layers {
		bounds := l.Scopes.Resources
		if over.Limit == (jobctx.Resources{Memory: bounds.Memory}) ||
			over.Limit == (jobctx.Resources{Processes: bounds.Processes}) {
			if setBy = "the " + string(l.Name) + " layer"; l.Origin != nil {
				setBy = l.Origin.String()
			}
			break
		}
	}
	return &Failure{jobctx.ReasonResourceLimit, fmt.Errorf("%w; to permit more, raise that in %s", over, setBy)}
}

// bashOptions are the routine's, for its own text. That of a model or a built tool is written for bash's defaults.
func (c *Call) bashOptions() []string {
	if c.session.job.Plan.Bash == jobctx.StrictBash && !c.decision.ByModel && c.decision.tool.limit == nil {
		return []string{"-e", "-o", "pipefail"}
	}
	return nil
}

// commandLease returns when the supervisor kills the command, unless it hears from the worker again.
// That is the end of the job's lease. But while a worker that is still running cannot renew it, a command
// that would not be run again is kept alive a moment at a time. A frozen worker cannot do that.
func (c *Call) commandLease() time.Time {
	deadline := c.session.claim.Lease.Deadline()
	if c.guarded {
		return deadline
	}
	return throughOutage(deadline, time.Now())
}

// throughOutage extends a lease's deadline to a moment from now, by no more than maxOutage.
func throughOutage(deadline, now time.Time) time.Time {
	extra := now.Add(signOfLife).Sub(deadline)
	return deadline.Add(min(max(extra, 0), maxOutage))
}

// reportKilled names in the call's result the processes that outlasted their grace.
func (c *Call) reportKilled(names []string, grace time.Duration) {
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	var list []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] > 1 {
			name = fmt.Sprintf("%s (%d processes)", name, counts[name])
		}
		list = append(list, name)
	}
	list = plain.First(list, maxNamed)
	c.say(fmt.Sprintf("killed what was still running after the stop_grace of %s: %s; "+
		"end it or `wait` for it in the command, or raise stop_grace", grace, strings.Join(list, ", ")))
}

func (c *Call) environment(base []string) ([]string, error) {
	job := c.session.job
	vars := jobctx.Vars{}
	for _, entry := range base {
		name, value, _ := strings.Cut(entry, "=")
		vars[name] = value
	}
	vars["REMIT_JOB"], vars["REMIT_ROUTINE"] = string(job.ID), job.Routine
	vars["REMIT_SCHEDULED_AT"] = job.Slot().UTC().Format(time.RFC3339)
	for name, value := range job.Plan.Inputs {
		if fitsVariable(value) {
			vars[template.InputVariable(name)] = value
		}
	}
	for _, name := range c.decision.unsetInputs(job.Plan.Inputs) { // the gate has found no use of them
		c.say(fmt.Sprintf("$%s is not set, because the input %s", template.InputVariable(name), whyUnfit))
	}
	maps.Copy(vars, c.decision.env)
	maps.Copy(vars, c.secrets)
	return assignments(vars), checkFit(vars)
}

// loopback lists the ports of the host's own loopback that the call may reach.
func (r *decision) loopback() (ports []int) {
	for _, entry := range r.scopes().Network {
		ad := parseEntry(entry)
		if !slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, ad.Host) {
			continue
		}
		for _, port := range []int{ad.Port, 80} { // an entry without a port has 80 as well
			if r.access(Address{ad.Host, port}) == egress.Private {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

// loopbackAddress returns a port of the host's loopback as the job's network scope names it.
func (r *decision) loopbackAddress(port int) Address {
	for _, entry := range r.scopes().Network {
		if ad := parseEntry(entry); ad.Port == port && net.ParseIP(ad.Host).IsLoopback() {
			return ad
		}
	}
	return Address{"localhost", port}
}
