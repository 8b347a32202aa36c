// Package sandbox runs a command confined to its scopes, under a supervisor
// that ends the command's whole process tree even if the worker dies or
// freezes. docs/sandbox.md says what is stopped and what is not.
//
// The supervisor is this same program, re-executed. Importing the package is
// all the set-up that it needs.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/sandbox/internal/supervisor"
)

// A Mechanism is a way to confine a command.
type Mechanism string

// The mechanisms, strongest first. Under None only a Host command runs.
const (
	Namespaces Mechanism = "namespaces"
	Landlock   Mechanism = "landlock"
	None       Mechanism = "none"
)

// A Command is a program to run and everything that it may reach.
type Command struct {
	Args   []string  // Args[0] is looked up in the PATH of Env
	Dir    string    // must lie in Read or Write; empty means "/"
	Env    []string  // the whole environment, in which a later entry wins; proxy settings and TMPDIR are added
	Stdin  io.Reader // nil is /dev/null
	Output io.Writer // receives stdout and stderr as one live stream
	Errors io.Writer // if set, receives stderr in place of Output

	// Host runs the command unconfined but still supervised. Of the fields
	// below, only those from Resources to Group then apply.
	Host bool

	// Read and Write are real absolute paths of files or folders. Write
	// implies Read. A path that is missing, or now leads through a symbolic
	// link, grants nothing.
	Read, Write []string
	// Toolchains are more paths to read. Links in them are followed, unless
	// they lie where the command can write. System folders are implied.
	Toolchains []string
	// Hidden paths are unreachable even inside a scope, except for Own.
	Hidden []string
	// Own are the entries of Read and Write that stay reachable inside Hidden.
	Own []string
	// Frozen files cannot be changed, replaced or renamed away.
	Frozen []string
	// FrozenDirs are folders in which no file can be created or changed
	// directly. Their existing sub-folders keep their access.
	FrozenDirs []string

	// Proxy is served to the command as its HTTP(S)_PROXY. Nil means no network.
	Proxy http.Handler
	// Loopback lists the ports of the host's loopback that the command reaches
	// directly, since programs bypass a proxy for localhost. It needs Proxy.
	Loopback []int
	// Reached, if set, is told of each connection to one of those ports.
	Reached func(port int)
	// Network, if set, takes the lookups and connections that bypass the proxy. It needs Proxy.
	Network Network

	// Sockets are the real paths of the host's unix sockets that the command may connect to, or of folders above them.
	Sockets []string
	// TriedSocket, if set, is told of each socket of the host's that the command tried to connect to.
	TriedSocket func(path string, granted bool)

	// Kit, if set, returns files for the command to find in the given folder, and changes to its environment.
	Kit func(dir string, env []string) ([]File, []string)
	// Services answer connections to the sockets among those files, by name.
	Services map[string]func(net.Conn)

	// Tmp, if set, is the real path of a folder that takes the place of the fresh /tmp or TMPDIR, and outlasts it.
	Tmp string

	// Resources bound the command's whole process tree. Past them it is killed, with a LimitError.
	Resources jobctx.Resources

	// Lease, if set, is polled for the time at which the command is killed.
	// The zero time has passed.
	Lease func() time.Time
	// StartBy, if set, is when it becomes too late to start the command, which may run on past it.
	StartBy time.Time

	// Grace is how long processes have to end by themselves: after the SIGTERM that the end of
	// Run's context brings, or after the first process has exited. Zero kills them at once.
	Grace time.Duration
	// Timeout, if set, is when the caller's timeout ends Run's context.
	// The supervisor keeps it too, so it holds while the caller is frozen.
	Timeout time.Time
	// Kill, once it is closed, kills the command without any grace.
	Kill <-chan struct{}
	// Killed, if set, is given the names of the processes that outlasted the grace, after the last output.
	Killed func(names []string)

	// Group, if set, lets the command have the idle supervisor of an earlier one of the same group. A command
	// can disturb its supervisor, so a group must be of commands that can already affect each other.
	Group string
	// Mechanism is normally empty, which means the one that Probe reports.
	Mechanism Mechanism

	// maxABI, if set, lets tests use Landlock as an older kernel offers it.
	maxABI int
}

// A File is part of a command's kit.
type File = supervisor.File

// A Network is a way out for programs that know nothing of proxies.
type Network interface {
	// Answer returns the reply to a DNS query, or nil if it gets none.
	Answer(query []byte) []byte
	// Connect reaches an address, and returns what serves the command's end of the connection until ctx ends.
	// If it is given nil, that only hangs up. The error for an address that is not listed is fs.ErrPermission.
	Connect(ctx context.Context, to netip.AddrPort) (serve func(inside net.Conn), err error)
}

// ErrLeaseExpired reports that a command was killed, or never started,
// because its lease or its StartBy had passed.
var ErrLeaseExpired = errors.New("the job's lease expired, so its command was stopped")

// ErrTimedOut reports that a command was stopped because its Timeout had passed.
var ErrTimedOut = errors.New("the command ran past its timeout")

// A LimitError reports that a command was killed for going past one of its Resources.
type LimitError struct {
	// Limit holds that bound alone.
	Limit jobctx.Resources
}

func (e *LimitError) Error() string {
	return "the command was killed for going past resources: " + e.Limit.String()
}

func (c Command) exceeded(resource supervisor.Resource) error {
	if resource == supervisor.Memory {
		return &LimitError{jobctx.Resources{Memory: c.Resources.Memory}}
	}
	return &LimitError{jobctx.Resources{Processes: c.Resources.Processes}}
}

// An UnenforceableError reports that a command did not run because its limits
// cannot be enforced on this machine.
type UnenforceableError struct{ Reason, Remedy string }

func (e *UnenforceableError) Error() string {
	return "the sandbox cannot confine this command: " + e.Reason + "; " + e.Remedy
}

// Run runs a command and returns its exit code, which is 128 plus the number
// of a signal that killed it. No process of the command outlives Run. With an
// error the code is -1; a cancelled command returns the context's error.
func Run(ctx context.Context, c Command) (exitCode int, err error) {
	if len(c.Args) == 0 {
		return -1, errors.New("run a command: it has no arguments")
	}
	mode, err := c.mode()
	if err != nil {
		return -1, err
	}
	return c.run(ctx, mode)
}

// Check returns the refusal that Run would give, without running anything.
func Check(c Command) error {
	mode, err := c.mode()
	if err != nil || mode == supervisor.Host {
		return err
	}
	view, err := newView(c) // toolchains only add what can be read, so they cause no refusal
	if err != nil {
		return err
	}
	if mode == supervisor.Namespaces {
		_, err = view.mounts()
	} else {
		_, err = view.rules(cmp.Or(c.Tmp, privateTmp()))
	}
	return err
}

// mode returns how the command is to be confined, or why it cannot be.
func (c Command) mode() (supervisor.Mode, error) {
	if c.Resources != (jobctx.Resources{}) && !measurable() {
		return "", &UnenforceableError{
			Reason: "resources can be measured only on Linux, with /proc mounted",
			Remedy: "run the worker there, or remove `resources`",
		}
	}
	if c.Host {
		return supervisor.Host, nil
	}
	mechanism, err := choose(c.Mechanism)
	return supervisor.Mode(mechanism), err
}

// measurable reports whether the kernel shows what the supervisor counts.
func measurable() bool {
	status, _ := os.ReadFile("/proc/self/status") // without it, nothing is
	return strings.Contains(string(status), "\nRssAnon:")
}

// spec returns the command as the supervisor takes it, with its scopes laid out as the disk is now.
func (c Command) spec(mode supervisor.Mode) (supervisor.Spec, error) {
	spec := supervisor.Spec{Mode: mode, Args: c.Args, Dir: cmp.Or(c.Dir, "/"), Stdin: c.Stdin != nil}
	spec.Env = lastWins(c.Env)
	spec.Grace, spec.Memory, spec.Processes = c.Grace, int64(c.Resources.Memory), int64(c.Resources.Processes)
	if mode == supervisor.Host {
		return spec, nil
	}
	spec.ABI = supervisor.ABI()
	if c.maxABI > 0 {
		spec.ABI = min(spec.ABI, c.maxABI)
	}
	view, err := newView(c)
	if err != nil {
		return spec, err
	}
	view.addToolchains(c)
	tmp := "/tmp"
	if mode == supervisor.Namespaces {
		spec.Places, err = view.mounts()
		for i, place := range spec.Places {
			if place.Path == "/tmp" && place.Kind == supervisor.Private {
				spec.Places[i].Target = c.Tmp
			}
		}
	} else {
		if c.Tmp == "" {
			spec.Tmp = privateTmp()
		}
		tmp = cmp.Or(c.Tmp, spec.Tmp)
		spec.Places, err = view.rules(tmp)
	}
	spec.Env = lastWins(append([]string{"TMPDIR=" + tmp}, spec.Env...))
	if c.Kit != nil && err == nil {
		c.addKit(&spec)
	}
	spec.Questions = c.Network != nil || len(c.Sockets)+len(c.Services) > 0
	if c.Proxy != nil {
		spec.Proxy, spec.Loopback = true, distinct.Sorted(c.Loopback)
		spec.Env = slices.DeleteFunc(spec.Env, func(entry string) bool {
			name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
			return name == "HTTP_PROXY" || name == "HTTPS_PROXY" || name == "NO_PROXY"
		})
	}
	return spec, err
}

// addKit gives the command a folder of Remit's files, which ends with it.
func (c Command) addKit(spec *supervisor.Spec) {
	place := supervisor.Place{Path: "/dev/remit", Kind: supervisor.Private, Guard: true}
	if spec.Mode == supervisor.Landlock {
		place.Path, place.Kind = privateTmp(), supervisor.ReadOnly
	}
	spec.Kit, spec.Places = place.Path, append(spec.Places, place)
	files, changes := c.Kit(spec.Kit, spec.Env)
	spec.Files, spec.Env = files, lastWins(append(spec.Env, changes...))
}

// overdue reports whether the caller's timeout has passed.
func (c Command) overdue() bool { return !c.Timeout.IsZero() && !time.Now().Before(c.Timeout) }

// lease returns the deadline in the supervisor's form.
func (c Command) lease() int64 {
	if c.Lease == nil {
		return math.MaxInt64
	}
	return c.Lease().UnixMilli()
}

// lastWins drops each variable that a later one overrides, as os/exec does.
func lastWins(env []string) []string {
	var kept []string
	seen := map[string]bool{}
	for _, entry := range slices.Backward(env) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name] = true
			kept = append(kept, entry)
		}
	}
	slices.Reverse(kept)
	return kept
}
