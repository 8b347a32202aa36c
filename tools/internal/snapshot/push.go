package snapshot

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
)

// PushState is the name in a State of the addresses, refs and commits of a call's pushes.
const PushState = "the address and the refs of the push"

// These bound what an ask shows of its pushes.
const (
	maxPushes    = 10
	maxRefs      = 100
	maxCommits   = 100
	maxUntracked = 20
	maxLine      = 300
)

//go:embed push.bash
var pushScript string

// A Push is a `git push` in a call.
type Push struct {
	Command string
	// Dir is the real path of the folder that it runs in, or empty if that is not known.
	Dir string
	// Settings were given to git with -c, and Args follow "push". Both may hold jobctx.AnyText.
	Settings, Args []string
	// After is a command that may change the repository first, and Doubt any other reason to distrust the preview.
	After, Doubt string
}

// previewPushes finds out what each push would send, and binds the approval to that.
func (s Subject) previewPushes(ctx context.Context, snapshot *Snapshot) {
	if len(s.Pushes) == 0 {
		return
	}
	bound := sha256.New()
	for i, push := range s.Pushes {
		if i == maxPushes {
			warning := fmt.Sprintf("this push and %d more are not shown", len(s.Pushes)-i-1)
			snapshot.Pushes = append(snapshot.Pushes, jobctx.Push{
				Command: s.line(push.Command), Warnings: []string{warning},
			})
			break
		}
		preview := s.preview(ctx, push)
		_, _ = fmt.Fprintln(bound, preview.Addresses) // a hash takes every write
		for _, ref := range preview.Refs {
			_, _ = fmt.Fprintln(bound, ref.Name, ref.From, ref.To) // a fetch can turn a fast-forward into a forced push
		}
		if more := len(preview.Refs) - maxRefs; more > 0 {
			preview.Refs = preview.Refs[:maxRefs]
			preview.Warnings = append(preview.Warnings, fmt.Sprintf("%d more refs are not shown", more))
		}
		snapshot.Pushes = append(snapshot.Pushes, preview)
	}
	snapshot.State[PushState] = sum(bound)
}

func (s Subject) preview(ctx context.Context, push Push) (shown jobctx.Push) {
	shown.Command = s.line(push.Command)
	warn := func(format string, args ...any) {
		shown.Warnings = append(shown.Warnings, s.masked(fmt.Sprintf(format, args...)))
	}
	if push.After != "" {
		warn("what will be sent cannot be known yet, because `%s` runs first; this is how things stand now",
			s.line(push.After))
	}
	if push.Doubt != "" {
		warn("%s", push.Doubt)
	}
	if push.Dir == "" {
		warn("what will be sent cannot be known: the push's folder or words are known only at run time, " +
			"or are out of reach")
		return shown
	}
	top := s.pushedFrom(push.Dir)
	if top == "" {
		warn("what will be sent cannot be known: %s is not in a git repository now", s.shown(push.Dir))
		return shown
	}
	shown.Repository = s.line(s.shown(top))

	args := readPush(push)
	for _, warning := range args.warnings {
		warn("%s", warning)
	}
	out, err := s.sections(ctx, push.Dir, append(gitFolders(top), s.GitSettings...),
		pushScript, variables{
			"user_home": {s.Home}, "remote": {args.remote}, "settings": args.settings, "options": args.options,
			"refspecs": args.refspecs, "deletions": args.deletions,
			"guess": flag(args.openRemote || args.openRefs), "show_work": flag(push.After != ""),
		})
	if err != nil {
		warn("what will be sent cannot be shown, because git failed in the sandbox: %s", s.line(err.Error()))
		return shown
	}

	if !args.openRemote {
		shown.Remote = s.line(out["remote"])
		for _, address := range lines(out["addresses"]) {
			shown.Addresses = append(shown.Addresses, s.masked(address))
		}
	}
	switch {
	case args.openRemote:
		warn("the remote is known only at run time; shown are the commits of HEAD that %s lacks", out["remote"])
	case args.openRefs:
		warn("the branch is known only at run time; shown are the commits of HEAD that the remote lacks")
	case out["refusal"] != "":
		warn("git would refuse it now (%s); shown are the commits of HEAD that the remote lacks",
			s.line(out["refusal"]))
	}
	shown.Refs = s.refs(out["refs"])
	shown.Commits, shown.Dropped = s.commits(out["outgoing"]), s.commits(out["dropped"])
	if out["known branches"] == "0" && len(shown.Commits) > 0 {
		warn("no branch of this remote has been fetched, so the whole history counts as outgoing")
	} else if from := out["fetched from"]; from != "" && !args.openRemote && from != out["addresses"] {
		warn("the comparison is with %s, but the push goes to another address, which may lack more", from)
	}
	for _, list := range []string{"outgoing", "dropped"} {
		total, _ := strconv.Atoi(out[list+" count"]) // an empty list has no count
		if listed := len(lines(out[list])); total > listed {
			warn("only %d of the %d %s commits are shown", listed, total, list)
		}
	}
	shown.Diff, shown.Uncommitted = s.diff(out["diff"]), s.diff(out["uncommitted"])
	if len(out["diff"]) > MaxDiff || len(out["uncommitted"]) > MaxDiff {
		warn("the diff is cut after %d KiB; read the rest in the repository", MaxDiff>>10)
	}
	if files := lines(out["untracked"]); len(files) > 0 {
		if len(files) > maxUntracked {
			files = append(files[:maxUntracked], "and more")
		}
		warn("untracked files may be added, and the approval is not bound to them: %s", strings.Join(files, ", "))
	}
	if out["errors"] != "" {
		warn("this may be incomplete, because git said: %s", s.line(out["errors"]))
	}
	return shown
}

// pushedFrom returns the work tree or the bare repository that git would use in a folder, or "".
func (s Subject) pushedFrom(dir string) string {
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	switch {
	case !has("."):
		return ""
	case has("HEAD") && has("objects") && has("refs"):
		return dir
	}
	return s.repository(dir)
}

// refChanges gives the meaning of each flag of `git push --porcelain`.
var refChanges = map[string]jobctx.RefChange{
	"*": jobctx.RefCreated, " ": jobctx.RefAdvanced, "+": jobctx.RefForced,
	"-": jobctx.RefDeleted, "=": jobctx.RefUnchanged,
}

func (s Subject) refs(text string) (refs []jobctx.PushedRef) {
	for _, line := range lines(text) {
		if fields := strings.Split(line, "\t"); len(fields) == 4 {
			change := cmp.Or(refChanges[fields[0]], jobctx.RefRejected)
			refs = append(refs, jobctx.PushedRef{
				Name: s.masked(fields[1]), Change: change, From: fields[2], To: fields[3],
			})
		}
	}
	return refs
}

func (s Subject) commits(text string) (commits []jobctx.Commit) {
	for _, line := range lines(text) {
		if fields := strings.SplitN(line, "\x00", 3); len(fields) == 3 {
			commits = append(commits, jobctx.Commit{
				ID: fields[0], Author: s.line(fields[1]), Subject: s.line(fields[2]),
			})
		}
	}
	return commits
}

// line masks a text, and then shortens it.
func (s Subject) line(text string) string { return plain.Cut(s.masked(text), maxLine) }
