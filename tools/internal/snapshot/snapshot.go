// Package snapshot records the state of what a call would act on, so that an
// approval stops counting when that changes.
package snapshot

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
)

// A State maps the names of things to their state, which is mostly a digest.
type State map[string]string

// The names of files and of their uncommitted changes start with these.
const (
	aFile       = "the file "
	uncommitted = "uncommitted changes to "
)

// A Snapshot is a subject's state, with what a person is shown of it.
type Snapshot struct {
	State  State
	Pushes []jobctx.Push

	// texts holds the masked text behind some of the state's digests, and size counts its bytes.
	texts map[string]string
	size  int
	// repositories gives the work tree that each name of a repository's state belongs to.
	repositories map[string]string
}

func (s *Snapshot) addText(name, text string) {
	if s.size+len(text) <= maxTexts {
		s.texts[name] = text
		s.size += len(text)
	}
}

// A Subject is what a call would act on.
type Subject struct {
	Workspace string
	// Ceiling, if set, is a folder above which no repository is looked for.
	Ceiling string
	// Files are the real paths that the call names, and Dirs the folders that it works in.
	Files, Dirs []string
	// Words are the call's literal words, which may name branches and tags.
	Words  []string
	Pushes []Push
	// Home is the call's home folder, and GitSettings are the paths in it that git may read.
	Home        string
	GitSettings []string
	Masker      *mask.Masker
	// Run runs bash text in a folder, inside a read-only sandbox that can read the given paths.
	Run func(ctx context.Context, dir, script string, read []string, out io.Writer) (exit int, err error)
}

// Take returns the subject's present state.
func Take(ctx context.Context, s Subject) (Snapshot, error) {
	snapshot := Snapshot{State: State{}, texts: map[string]string{}, repositories: map[string]string{}}
	dirs := append([]string{s.Workspace}, s.Dirs...)
	var repositories []string
	for _, path := range slices.Concat(dirs, s.Files) {
		if top := s.repository(path); top != "" && !slices.Contains(repositories, top) {
			repositories = append(repositories, top)
			s.inspect(ctx, top, &snapshot)
		}
	}
	for _, path := range s.Files {
		if slices.Contains(dirs, path) || slices.Contains(repositories, path) {
			continue
		}
		name, digest := aFile+s.shown(path), contents(ctx, path)
		if digest == "" {
			continue
		}
		snapshot.State[name] = digest
		if text, ok := fileText(path); ok && snapshot.size+len(text) <= maxTexts {
			snapshot.addText(name, s.masked(text))
		}
	}
	s.previewPushes(ctx, &snapshot)
	return snapshot, ctx.Err()
}

// shown writes a path for a person: relative, if it lies in the workspace.
func (s Subject) shown(path string) string { return jobctx.PathSubject(s.Workspace, path).Text }

// maxChanges keeps a request readable.
const maxChanges = 20

// differing returns the names whose state is not the same now, in order.
func (s State) differing(now State) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(s)), maps.Keys(now))
	return slices.DeleteFunc(distinct.Sorted(names), func(name string) bool { return s[name] == now[name] })
}

// Changes says how now differs from s. It is empty if they are the same.
func (s State) Changes(now State) []string {
	var changes []string
	for _, name := range s.differing(now) {
		before, after := s[name], now[name]
		switch {
		case strings.HasPrefix(name, "HEAD") || strings.HasPrefix(name, "refs/"):
			changes = append(changes, fmt.Sprintf("%s moved from %s to %s", name, commit(before), commit(after)))
		case before == "":
			changes = append(changes, "new: "+name)
		case after == "":
			changes = append(changes, "gone: "+name)
		default:
			changes = append(changes, "changed: "+name)
		}
	}
	return plain.First(changes, maxChanges)
}

// commit shortens "HASH rest".
func commit(state string) string {
	id, rest, _ := strings.Cut(state, " ")
	if id == "" {
		return "nothing"
	}
	return strings.TrimSpace(id[:min(len(id), 10)] + " " + rest)
}
