package tools

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/sandbox"
	"github.com/remit-run/remit/tools/internal/snapshot"
)

// subjectOf returns what a call would act on.
func (s *session) subjectOf(r *decision) snapshot.Subject {
	var targets Targets
	if r.intent.Targets != nil {
		targets = r.intent.Targets()
	}
	unseen := func(path string) bool {
		switch {
		case inAny(kernelFolders, path) || path == "/":
			return true
		case r.intent.Shell && r.exec == jobctx.ExecHost:
			return s.hidden(path)
		}
		return s.outsidePath(r, path, false) != nil
	}
	subject := snapshot.Subject{
		Workspace: s.workspace, Words: targets.Words, Run: s.inspect, Ceiling: s.host.location.Scratches(),
		Files: slices.DeleteFunc(targets.Files, unseen), Dirs: slices.DeleteFunc(targets.Dirs, unseen),
		Masker: s.masker,
	}
	if r.intent.Pushes != nil {
		subject.Pushes = r.intent.Pushes(s.job.Plan.Inputs)
		subject.Home, subject.GitSettings = s.gitHome(r.exec)
	}
	for i, push := range subject.Pushes {
		if push.Dir != "" && unseen(push.Dir) {
			subject.Pushes[i].Dir = ""
		}
	}
	return subject
}

// gitHome returns a command's home folder, and the paths in it that hold git's settings.
func (s *session) gitHome(exec jobctx.Exec) (home string, settings []string) {
	if exec != jobctx.ExecHost {
		return s.cacheHome(), existing([]string{s.cacheHome()})
	}
	home = os.Getenv("HOME")
	return home, existing([]string{filepath.Join(home, ".gitconfig"), filepath.Join(home, ".config", "git")})
}

// copies returns where this machine keeps the text of what asks are bound to.
func (s *session) copies() snapshot.Copies {
	return snapshot.Copies(filepath.Join(s.host.location.Data, "asked"))
}

// takeSnapshot returns a subject's snapshot, and its state as it is stored: masked.
func (s *session) takeSnapshot(
	ctx context.Context, subject snapshot.Subject,
) (snapshot.Snapshot, snapshot.State, error) {
	if s.job.Plan.Workspace != "" && !s.job.Plan.Portable {
		s.claim.Lease.PinToMachine() // another machine's folder of that name is not what the person approved
	}
	taken, err := snapshot.Take(ctx, subject)
	masked := make(snapshot.State, len(taken.State))
	for name, value := range taken.State {
		masked[strings.ToValidUTF8(s.masker.Text(name), "?")] += strings.ToValidUTF8(s.masker.Text(value), "?")
	}
	return taken, masked, err
}

// inspect runs text in a sandbox that can change nothing but a home of its own, and reach no network.
func (s *session) inspect(ctx context.Context, dir, script string, read []string, out io.Writer) (_ int, err error) {
	if err := os.MkdirAll(s.host.location.Caches(), 0o700); err != nil {
		return 0, err
	}
	home, err := os.MkdirTemp(s.host.location.Caches(), "inspect-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(home)) }()
	env, err := s.host.toolchains.Env(home)
	if err != nil {
		return 0, err
	}
	c := sandbox.Command{
		Args: []string{bash(), "-c", script}, Dir: dir, Env: env, Output: out,
		Read: append(read, home), Toolchains: s.host.toolchains.Read(), Hidden: existing(s.host.location.Private),
		Own: []string{home},
	}
	for _, path := range read {
		if inAny(s.own(), path) {
			c.Own = append(c.Own, path)
		}
	}
	return sandbox.Run(ctx, c)
}

// Committed returns git's id of each of the workspace's files in the latest commit, by its path from the workspace.
// It returns nil if there is no such commit, or no sandbox to run git in.
func (c *Call) Committed(ctx context.Context) map[string]string {
	s := c.session
	return snapshot.Subject{Workspace: s.workspace, Run: s.inspect, Ceiling: s.host.location.Scratches()}.Committed(ctx)
}
