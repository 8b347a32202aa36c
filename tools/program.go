package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/sandbox"
)

const (
	// programGrace is how long a program has to save its session when it is stopped.
	programGrace    = 3 * time.Second
	versionPatience = 2 * time.Minute
)

// A Program is one on the worker's PATH that a tool runs on its own behalf, and not as a command of the job's.
type Program struct {
	Name string
	// Least is the oldest version that will do, such as 2.1.0, of what --version prints.
	Least string
	// Install tells a person how to get it.
	Install string
}

// A Launch is one run of a Program.
type Launch struct {
	Args []string
	Env  jobctx.Vars
	// Files are written into its home folder first, by their relative paths.
	Files map[string]string
	// Port is the one port of the host's loopback that it may reach.
	Port           int
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// RunProgram runs a program in a sandbox that holds neither the workspace, nor the job's network, nor its secrets,
// whatever the scopes say. It has a home folder that lasts as long as the call, also while the job waits.
// The call's tool must name it in Needs.
func (c *Call) RunProgram(ctx context.Context, p Program, launch Launch) (exitCode int, _ error) {
	if !c.live() || c.decision.tool.needs == nil {
		return -1, errClosed
	}
	s, home := c.session, c.programHome()
	file, err := s.host.find(p)
	if err != nil {
		return -1, err
	}
	cmd, err := s.host.programCommand(file, home, launch.Args)
	if err == nil {
		err = writeFiles(home, launch.Files)
	}
	if err != nil {
		return -1, fmt.Errorf("prepare the home of %s: %w", p.Name, err)
	}
	cmd.Env = append(cmd.Env, assignments(launch.Env)...)
	s.mu.Lock()
	s.hasProgram = true
	s.mu.Unlock()
	if !s.job.Plan.Portable {
		s.claim.Lease.PinToMachine()
	}
	cmd.Proxy, cmd.Loopback = http.HandlerFunc(refuseProxy), []int{launch.Port}
	cmd.Stdin, cmd.Output, cmd.Errors = launch.Stdin, launch.Stdout, launch.Stderr
	cmd.Lease, cmd.Grace, cmd.Kill = c.commandLease, programGrace, execution.StopOf(ctx).Kill
	return sandbox.Run(ctx, cmd)
}

func refuseProxy(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "this program reaches nothing but Remit", http.StatusForbidden)
}

func (c *Call) programHome() string { return c.session.stepTemp(c.pos + " program") }

// writeFiles replaces files in a folder that a program has had the run of, and follows no link out of it.
func writeFiles(dir string, files map[string]string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for name, text := range files {
		err = errors.Join(err, root.MkdirAll(path.Dir(name), 0o700), root.RemoveAll(name),
			root.WriteFile(name, []byte(text), 0o600))
	}
	return err
}

// programCommand returns the sandbox of a program, given by its real path, with no network.
func (h *host) programCommand(file, home string, args []string) (sandbox.Command, error) {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return sandbox.Command{}, err
	}
	// One from npm has parts in other packages beside its own.
	installation := file
	if before, _, found := strings.Cut(file, "/node_modules/"); found {
		installation = before + "/node_modules"
	}
	return sandbox.Command{
		Args: append([]string{file}, args...), Dir: home, Write: []string{home}, Own: []string{home},
		Env:        []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"},
		Toolchains: append(slices.Clip(h.toolchains.Read()), installation), Hidden: existing(h.location.Private),
	}, nil
}

// A programFile changes when a program is upgraded.
type programFile struct {
	path     string
	size     int64
	modified time.Time
}

// find returns the real path of a program, or says what is wrong with it and how to mend that.
func (h *host) find(p Program) (string, error) {
	file, err := exec.LookPath(p.Name)
	for _, dir := range h.policy.Toolchains {
		for _, candidate := range []string{filepath.Join(dir, p.Name), filepath.Join(dir, "bin", p.Name)} {
			if err != nil {
				file, err = exec.LookPath(candidate)
			}
		}
	}
	if err != nil {
		return "", fmt.Errorf("%s is not on this worker's PATH, or in its toolchains; install it with `%s`",
			p.Name, p.Install)
	}
	file = resolved(file)
	version, err := h.versionOf(file)
	if err != nil {
		return "", fmt.Errorf("%s does not run in the sandbox (%w); install it again with `%s`", file, err, p.Install)
	}
	if slices.Compare(numbersOf(version), numbersOf(p.Least)) < 0 {
		return "", fmt.Errorf("%s is version %s, and Remit needs %s or later; upgrade it with `%s`",
			file, version, p.Least, p.Install)
	}
	return file, nil
}

var versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

func (h *host) versionOf(file string) (_ string, err error) {
	info, err := os.Stat(file)
	if err != nil {
		return "", err
	}
	key := programFile{file, info.Size(), info.ModTime()}
	if version, known := h.programs.Load(key); known {
		return version.(string), nil
	}
	home, err := os.MkdirTemp("", "remit-version-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(home) }()
	cmd, err := h.programCommand(file, resolved(home), []string{"--version"})
	if err != nil {
		return "", err
	}
	var stdout, stderr streamCollector
	cmd.Output, cmd.Errors, cmd.Own = &stdout, &stderr, nil
	ctx, cancel := context.WithTimeout(context.Background(), versionPatience)
	defer cancel()
	_, err = sandbox.Run(ctx, cmd)
	version := versionNumber.FindString(stdout.Stream().Text)
	if err != nil || version == "" {
		return "", cmp.Or(err, fmt.Errorf("it gives no version: %.300s", strings.TrimSpace(stderr.Stream().Text)))
	}
	h.programs.Store(key, version)
	return version, nil
}

func numbersOf(version string) (numbers []int) {
	for part := range strings.SplitSeq(version, ".") {
		number, _ := strconv.Atoi(part) // it is digits
		numbers = append(numbers, number)
	}
	return numbers
}
