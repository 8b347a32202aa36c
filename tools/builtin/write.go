package builtin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/aymanbagabas/go-udiff"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/journal"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/internal/realpath"
)

// An editor is the parameters of a tool that changes one file.
type editor interface {
	path() string
	// edit returns the file's new content.
	edit(old file) (string, error)
}

func changingTool[P editor](name jobctx.ToolName, description string) tools.Definition[P] {
	return tools.Definition[P]{
		Name: name, Description: description, Main: "path",
		Requirement: jobctx.UnlessAutoApproved, Recovery: tools.Resumes, Prepare: changing[P], Run: change[P],
	}
}

type writeParams struct {
	Path    string `json:"path" jsonschema:"The file, relative to the workspace or absolute. Missing folders are made."`
	Content string `json:"content" jsonschema:"The whole new content."`
}

var writeFile = changingTool[writeParams]("write_file", "Creates a file or replaces its content.")

func (p writeParams) path() string { return p.Path }

func (p writeParams) edit(old file) (string, error) { return old.withEndings(p.Content), nil }

type patchParams struct {
	Path       string `json:"path" jsonschema:"The file, relative to the workspace or absolute."`
	OldString  string `json:"old_string" jsonschema:"The exact text to replace. It must occur once, unless replace_all is set."`
	NewString  string `json:"new_string" jsonschema:"The text to put in its place."`
	ReplaceAll bool   `json:"replace_all,omitempty" jsonschema:"Replace every occurrence."`
}

var applyPatch = changingTool[patchParams]("apply_patch", "Replaces exact text in a file.")

func (p patchParams) path() string { return p.Path }

func (p patchParams) edit(old file) (string, error) {
	from := old.withEndings(p.OldString)
	switch n := strings.Count(old.text, from); {
	case old.info == nil:
		return "", fmt.Errorf("%s does not exist; create it with write_file", p.Path)
	case old.info.Size() > maxFile:
		return "", fmt.Errorf("%s has more than 10 MiB; change it with the shell", p.Path)
	case from == "":
		return "", errors.New("old_string is empty; give the text to replace")
	case n == 0:
		return "", fmt.Errorf("old_string does not occur in %s; copy the text exactly, with its spaces%s",
			p.Path, nearestMatch(old.text, from))
	case n > 1 && !p.ReplaceAll:
		return "", fmt.Errorf("old_string occurs %d times in %s, at lines %s; add lines around it, or set replace_all",
			n, p.Path, linesOf(old.text, from))
	}
	return strings.ReplaceAll(old.text, from, old.withEndings(p.NewString)), nil
}

// A file is one that is about to be changed. The zero value does not exist.
type file struct {
	info   fs.FileInfo
	text   string // its first 10 MiB
	digest string // of all of it
}

func load(real string) (file, error) {
	f, info, err := realpath.Open(real)
	if errors.Is(err, fs.ErrNotExist) {
		return file{}, nil
	}
	if err != nil {
		return file{}, err
	}
	defer func() { _ = f.Close() }()
	h := sha256.New()
	text, err := io.ReadAll(io.TeeReader(io.LimitReader(f, maxFile), h))
	if err == nil {
		_, err = io.Copy(h, f)
	}
	return file{info, string(text), fmt.Sprintf("%x", h.Sum(nil))}, err
}

// withEndings gives text the file's line endings, if those are all of one kind.
func (f file) withEndings(text string) string {
	lines, crlf := strings.Count(f.text, "\n"), strings.Count(f.text, "\r\n")
	if lines == 0 || crlf != 0 && crlf != lines {
		return text
	}
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if crlf > 0 {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}

func changing[P editor](site tools.Site, p P) (tools.Intent, error) {
	real, err := locate(site, p.path())
	if err != nil {
		return tools.Intent{}, err
	}
	if slices.ContainsFunc(strings.Split(real, "/"), func(name string) bool {
		return strings.EqualFold(name, ".git")
	}) {
		return tools.Intent{}, fmt.Errorf(
			"file tools never write under .git, where %s lies; use git through the shell", p.path())
	}
	subject := jobctx.PathSubject(site.Workspace, real)
	intent := tools.Intent{
		Subjects: []jobctx.Subject{subject}, Writes: []string{real},
		Targets: func() tools.Targets { return tools.Targets{Files: []string{real}} },
		Diff: func() string {
			old, err := load(real)
			text := ""
			if err == nil {
				text, err = p.edit(old)
			}
			if err != nil {
				return "the change would fail: " + err.Error()
			}
			return udiff.Unified(subject.Text, subject.Text, old.text, text)
		},
	}
	// The folders that the write makes must fit the scopes too.
	for dir := filepath.Dir(real); !fspath.Within(dir, site.Workspace); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); err == nil {
			break
		}
		intent.Writes = append(intent.Writes, dir)
	}
	return intent, nil
}

// digests are journalled before a write, so that a resumed call can tell whether it happened.
type digests struct {
	Before string `json:"before"`
	After  string `json:"after"`
	Size   int    `json:"size"`
}

func change[P editor](ctx context.Context, call *tools.Call, p P) (string, error) {
	real := call.Intent().Writes[0]
	old, err := load(real)
	if err != nil {
		return "", err
	}
	text, editErr := p.edit(old)
	if editErr != nil && !call.MayRead(call.Intent().Subjects[0], real) {
		// The advice quotes the file, which this job may change but not read.
		editErr = errors.New(strings.SplitN(editErr.Error(), nearestLead, 2)[0])
	}
	planned, _, err := journal.Remember(ctx, call, "file_digests", func(*tools.Memo) (digests, error) {
		return digests{old.digest, fmt.Sprintf("%x", sha256.Sum256([]byte(text))), len(text)}, editErr
	})
	switch {
	case err != nil: // it is returned below
	case old.digest == planned.After: // the write has happened, or would change nothing
	case old.digest == planned.Before:
		err = replace(real, old.info, text)
	default:
		err = &tools.Failure{Reason: jobctx.ReasonInterrupted, Err: fmt.Errorf(
			"the write was interrupted, and something else has since changed %s", p.path())}
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("wrote %d bytes to %s", planned.Size, p.path()), nil
}

// replace writes a file whole or not at all, keeping the old one's mode and, where it may, its owner.
func replace(real string, old fs.FileInfo, text string) error {
	dir, err := realpath.OpenDir(filepath.Dir(real), true)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	temp, mode := ".remit-"+rand.Text(), fs.FileMode(0o666)
	if old != nil {
		mode = 0o600
	}
	f, err := dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return fmt.Errorf("write %s: %w", real, err)
	}
	_, err = f.WriteString(text)
	if old != nil {
		if stat, ok := old.Sys().(*syscall.Stat_t); ok {
			_ = f.Chown(int(stat.Uid), int(stat.Gid)) // only root may give a file away
		}
		err = errors.Join(err, f.Chmod(old.Mode().Perm()))
	}
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = dir.Rename(temp, filepath.Base(real))
	}
	if err != nil {
		return errors.Join(fmt.Errorf("write %s: %w", real, err), dir.Remove(temp))
	}
	folder, err := dir.Open(".")
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
