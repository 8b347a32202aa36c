package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/tools/internal/sandbox/internal/supervisor"
)

// A Report says what this machine can enforce.
type Report struct {
	Mechanism Mechanism // the one that commands get by default
	Findings  []Finding
}

// A Finding is the outcome of one trial. Remedy is set when it is not OK.
type Finding = resource.Finding

const (
	forceVariable = "REMIT_SANDBOX"
	hostRemedy    = "or set `exec: host` to run the shell unconfined"
)

// Probe tries each mechanism with a real command. Successes are remembered
// for good, and failures for a minute, as they may come from passing load.
func Probe() Report {
	mechanism, err := choose("")
	report := Report{Mechanism: mechanism, Findings: []Finding{
		trials[Namespaces].finding(Namespaces), trials[Landlock].finding(Landlock),
	}}
	if forced := os.Getenv(forceVariable); forced != "" {
		finding := Finding{Name: forceVariable, OK: err == nil, Detail: "is set to " + forced}
		if refusal, ok := errors.AsType[*UnenforceableError](err); ok {
			finding.Detail, finding.Remedy = refusal.Reason, refusal.Remedy
		}
		report.Findings = append(report.Findings, finding)
	}
	if mechanism == Namespaces {
		finding := Finding{Name: "unix sockets", OK: true, Detail: "the host's sockets are closed even inside a scope"}
		if supervisor.ABI() < supervisor.SocketABI {
			finding.OK, finding.Detail = false, "a socket of the host's that lies inside a file scope can be reached"
			finding.Remedy = fmt.Sprintf("keep sockets out of scopes, or use a kernel with Landlock version %d",
				supervisor.SocketABI)
		}
		report.Findings = append(report.Findings, finding)
	}
	if mechanism == Landlock {
		report.Findings = append(report.Findings, Connections())
	}
	return report
}

// Connections says whether commands can connect and listen under Landlock. Those that do neither run either way.
func Connections() Finding {
	finding := Finding{Name: "connections", OK: true, Detail: "sandboxed commands can connect and listen"}
	if err := supervisor.TrySockets(); err != nil {
		finding.OK = false
		finding.Detail = fmt.Sprintf("no sandboxed command can connect or listen (%v)", err)
		finding.Remedy = "allow pidfd_open and pidfd_getfd in the worker's seccomp profile; " +
			"under Docker, start the container with --cap-add SYS_PTRACE (see docs/sandbox.md)"
	}
	return finding
}

// InUse returns the mechanism that commands get by default.
func InUse() Mechanism {
	mechanism, _ := choose("") // a refusal comes with None
	return mechanism
}

// choose returns the mechanism to use, or None and the refusal.
func choose(wanted Mechanism) (Mechanism, error) {
	if wanted == "" {
		wanted = Mechanism(os.Getenv(forceVariable))
	}
	candidates := []Mechanism{Namespaces, Landlock}
	if wanted != "" {
		if trials[wanted] == nil {
			return None, &UnenforceableError{
				Reason: fmt.Sprintf("%q is not a mechanism that confines", wanted),
				Remedy: "unset " + forceVariable + " or set it to namespaces or landlock, " + hostRemedy,
			}
		}
		candidates = []Mechanism{wanted}
	}
	if runtime.GOOS != "linux" {
		return None, &UnenforceableError{
			Reason: "the sandbox needs Linux", Remedy: "run the worker on Linux, " + hostRemedy,
		}
	}
	var reasons, remedies []string
	for _, mechanism := range candidates {
		finding := trials[mechanism].finding(mechanism)
		if finding.OK {
			return mechanism, nil
		}
		reasons, remedies = append(reasons, finding.Name+": "+finding.Detail), append(remedies, finding.Remedy)
	}
	return None, &UnenforceableError{
		Reason: strings.Join(reasons, "; "), Remedy: strings.Join(remedies, ", or ") + ", " + hostRemedy,
	}
}

// A trial remembers the last outcome of trying one mechanism.
type trial struct {
	mu   sync.Mutex
	last Finding
	at   time.Time
}

var trials = map[Mechanism]*trial{Namespaces: {}, Landlock: {}}

func (t *trial) finding(mechanism Mechanism) Finding {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.last.OK || time.Since(t.at) < time.Minute {
		return t.last
	}
	t.last = Finding{
		Name: string(mechanism), OK: true, Detail: "a trial command ran, and could not read outside its scopes",
	}
	if err := try(mechanism); err != nil {
		t.last = Finding{Name: string(mechanism), Detail: err.Error(), Remedy: remedy(mechanism)}
	}
	t.at = time.Now()
	return t.last
}

// try runs a command that must be able to write to its TMPDIR, and unable to
// read a file made for the purpose or to signal the worker.
func try(mechanism Mechanism) error {
	if runtime.GOOS != "linux" {
		return errors.New("the sandbox needs Linux")
	}
	if abi := supervisor.ABI(); mechanism == Landlock && abi < supervisor.MinimumABI {
		return fmt.Errorf("the kernel offers Landlock version %d, and %d is needed", abi, supervisor.MinimumABI)
	}
	script := `true >"$TMPDIR/trial" || exit 1`
	var outside string
	if file, err := os.CreateTemp("", "remit-trial-"); err == nil {
		outside = file.Name()
		_ = file.Close()
		defer func() { _ = os.Remove(outside) }()
		script += `; true 2>/dev/null <"$0" && { echo a file outside was readable; exit 1; }; true`
	}
	if mechanism == Landlock { // chmod shows that the supervisor may act for the command
		script += fmt.Sprintf(
			`; kill -0 %d 2>/dev/null && { echo the worker could be signalled; exit 1; }; chmod 600 "$TMPDIR/trial"`,
			os.Getpid())
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	var output bytes.Buffer
	c := Command{Args: []string{"/bin/sh", "-c", script, outside}, Env: []string{
		"PATH=/usr/bin:/bin:" + os.Getenv("PATH"),
	}, Output: &output}
	code, err := c.run(ctx, supervisor.Mode(mechanism))
	if err == nil && code != 0 {
		err = fmt.Errorf("a trial command exited with %d: %s", code, bytes.TrimSpace(output.Bytes()))
	}
	return err
}

// remedy says how to make a mechanism work here, judging by the kernel's settings.
func remedy(mechanism Mechanism) string {
	setting := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
		return string(bytes.TrimSpace(value))
	}
	switch {
	case runtime.GOOS != "linux":
		return "run the worker on Linux, " + hostRemedy
	case mechanism == Landlock:
		return "use Linux 6.2 or later with landlock in its lsm= list, kernel.yama.ptrace_scope at most 1, " +
			"and a writable TMPDIR"
	case setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return "give the remit binary an AppArmor profile that allows userns (see docs/sandbox.md)"
	case setting("kernel.unprivileged_userns_clone") == "0":
		return "run `sysctl kernel.unprivileged_userns_clone=1`"
	case setting("user.max_user_namespaces") == "0":
		return "run `sysctl user.max_user_namespaces=15000`"
	}
	return "allow user namespaces on Linux 5.12 or later (a container's seccomp profile and masked /proc, " +
		"or systemd's RestrictNamespaces=, forbid them)"
}
