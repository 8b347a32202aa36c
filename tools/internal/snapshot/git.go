package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/tools/internal/realpath"
)

// report prints sections, each after a line of the mark and a name. The mark is
// random, so that no file's content can pass for a section. Files that the index
// tells git to overlook are hashed apart, since no diff shows them.
const report = `
set -o pipefail
export GIT_OPTIONAL_LOCKS=0 LC_ALL=C
g() { git -c core.fsmonitor=false -c core.quotePath=false -c log.showSignature=false --no-pager "$@" 2>/dev/null; }
g rev-parse --git-dir >/dev/null || exit 1
echo "MARK HEAD"
g log -1 --no-color --format="%H (%s)" | cut -c1-140
g symbolic-ref -q --short HEAD | sed 's/^/on /'
echo "MARK refs"
g for-each-ref --format='%(refname) %(objectname)' refs/heads refs/tags refs/replace || exit 1
echo "MARK the repository's config"
g config --list --includes --local
g config --list --includes --file "$(g rev-parse --git-path config.worktree)"
echo "MARK the repository's hooks"
for hook in "$(g rev-parse --git-path hooks)"/*; do
	[ -f "$hook" ] && { echo "$hook"; [ -x "$hook" ] && echo executable; g hash-object --no-filters -- "$hook"; }
done
echo "MARK files that git is told to overlook"
g ls-files -v | sed -n 's/^[a-zS] //p' | while read -r file; do ` +
	`echo "$file"; g hash-object --no-filters -- "$file"; done
for staged in --cached ""; do
	echo "MARK diff $staged"
	g diff $staged --no-ext-diff --no-textconv --no-color --no-renames --binary ` +
	`--submodule=diff --ignore-submodules=untracked --src-prefix=a/ --dst-prefix=b/ || exit 1
done
`

// maxDiffs bounds the changed files that are named one by one.
const maxDiffs = 200

// repository returns the top of the work tree that holds path, or "".
func (s Subject) repository(path string) string {
	for ; path != filepath.Dir(path) && path != s.Ceiling; path = filepath.Dir(path) {
		if _, err := os.Lstat(filepath.Join(path, ".git")); err == nil {
			return path
		}
	}
	return ""
}

// Repository returns the folders that git needs in order to work in dir: the top
// of its work tree and, if that lies elsewhere, its history.
func Repository(dir string) []string {
	top := Subject{}.repository(dir)
	if top == "" {
		return nil
	}
	return gitFolders(top)
}

// inspect adds a repository's state. Git runs only in the sandbox, because a
// repository's config can run code. Where it cannot, every file's size and time stands in.
func (s Subject) inspect(ctx context.Context, top string, snapshot *Snapshot) {
	where := ""
	if top != s.Workspace {
		where = " in " + s.shown(top)
	}
	mark := rand.Text()
	r, w := io.Pipe()
	parsed := make(chan State)
	texts := map[string][]byte{}
	go func() { parsed <- s.parse(r, mark, texts) }()
	read := gitFolders(top)
	exit, err := s.Run(ctx, top, strings.ReplaceAll(report, "MARK", mark), read, w)
	_ = w.Close() // it cannot fail
	found := <-parsed
	if err != nil || exit != 0 {
		found = State{}
		for _, dir := range read {
			found["the repository's files"] += tree(ctx, dir, "objects")
		}
	}
	for name, value := range found {
		snapshot.State[name+where], snapshot.repositories[name+where] = value, top
		text := string(texts[name])
		if name == "the repository's config" {
			text = credentialSetting.ReplaceAllString(text, "${1}"+mask.Hidden)
		}
		if text != "" && len(text) <= MaxDiff {
			snapshot.addText(name+where, s.masked(text))
		}
	}
}

// gitFolders returns those that git reads in order to work in a work tree.
func gitFolders(top string) []string { return append([]string{top}, gitDirs(top)...) }

// gitDirs returns the folder that holds the history of a linked work tree or a submodule.
func gitDirs(top string) []string {
	text, _, _ := realpath.Read(filepath.Join(top, ".git"), 4096) // what was not read names no folder
	target, ok := strings.CutPrefix(strings.TrimSpace(string(text)), "gitdir: ")
	dir, err := realpath.Resolve(top, target)
	if !ok || err != nil {
		return nil
	}
	if filepath.Base(filepath.Dir(dir)) == "worktrees" {
		dir = filepath.Dir(filepath.Dir(dir))
	}
	if _, err := os.Stat(filepath.Join(dir, "objects")); err != nil {
		return nil
	}
	return []string{dir}
}

// parse reads what report printed. HEAD and refs are kept as text, and all else as digests.
// It adds to texts what each digest is of, and stops once that is over MaxDiff.
func (s Subject) parse(r io.Reader, mark string, texts map[string][]byte) State {
	state := State{}
	hashes := map[string]hash.Hash{}
	var section, name string
	lines := bufio.NewReaderSize(r, 64<<10)
	for {
		line, err := lines.ReadSlice('\n')
		if title, ok := bytes.CutPrefix(line, []byte(mark+" ")); ok {
			section = string(bytes.TrimSpace(title))
			name = section
			continue
		}
		printed := line
		if strings.HasPrefix(section, "diff") && bytes.HasPrefix(line, []byte("diff --git ")) {
			name = uncommitted + "more files"
			if len(hashes) < maxDiffs {
				name = uncommitted + changedFile(string(line))
			}
			line = append([]byte(section), line...) // staging a change is a change
		}
		switch text := strings.TrimSpace(string(line)); {
		case len(line) == 0:
		case section == "HEAD":
			state[section] = strings.TrimSpace(state[section] + " " + text)
		case section == "refs":
			if ref, id, _ := strings.Cut(text, " "); s.names(ref) {
				state[ref] = id
			}
		default:
			if hashes[name] == nil {
				hashes[name] = sha256.New()
			}
			hashes[name].Write(line)
			if len(texts[name]) <= MaxDiff {
				texts[name] = append(texts[name], printed...)
			}
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
	}
	for name, h := range hashes {
		state[name] = sum(h)
	}
	return state
}

// changedFile reads the name from "diff --git a/NAME b/NAME". Renames are not
// looked for, so the two halves have the same length.
func changedFile(header string) string {
	both := strings.TrimSpace(strings.TrimPrefix(header, "diff --git "))
	return strings.TrimPrefix(strings.Trim(both[:len(both)/2], `"`), "a/")
}

// names reports whether the call could push or act on a ref other than through HEAD.
func (s Subject) names(ref string) bool {
	return strings.HasPrefix(ref, "refs/replace/") || slices.ContainsFunc(s.Words, func(word string) bool {
		source, _, _ := strings.Cut(strings.TrimPrefix(word, "+"), ":")
		switch source {
		case "--all", "--branches", "--mirror", "--tags", "--follow-tags":
			return true
		}
		return ref == source || ref == "refs/heads/"+source || ref == "refs/tags/"+source
	})
}
