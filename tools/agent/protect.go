package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/journal"
	"github.com/remit-run/remit/tools"
)

// maxProtected bounds the files that are kept in the journal in order to be put back.
const maxProtected = 32 << 20

// A protectedFile is a file or a link as it was before the model's first turn.
type protectedFile struct {
	Name string      `json:"name"`
	Mode fs.FileMode `json:"mode"`
	// Data is a link's target.
	Data []byte `json:"data"`
	// Committed is git's id of the file in the commit that was then the latest, if that had it.
	Committed string `json:"committed,omitzero"`
}

// protect keeps the protected files in the journal, where no command reaches them and no crash loses them.
//
// A retry inherits no files from a step that put them back as it ended, since a person may have changed them since.
// It keeps them anew once it has caught up with its journal, so this is called before anything that could change them.
func (l *loop) protect(ctx context.Context) error {
	for len(l.task.Protect) > 0 && !l.kept {
		if next := l.call.NextMemo(); next != "" && next != protectMemo {
			return nil
		}
		files, memo, err := journal.Remember(ctx, l.call, protectMemo, func(memo *tools.Memo) ([]protectedFile, error) {
			files, err := findProtected(ctx, l.call.Workspace(), l.task.Protect)
			l.noteCommitted(ctx, files)
			memo.Sealed = true // the job may have no right to show them
			for _, glob := range l.task.Protect {
				if !slices.ContainsFunc(files, func(f protectedFile) bool { return fspath.MatchGlob(glob, f.Name) }) {
					memo.Summary += fmt.Sprintf("protect: %s matches no file\n", glob)
				}
			}
			return files, errors.Join(err, context.Cause(ctx)) // a stop may have cut git short
		})
		if err != nil {
			return err
		}
		l.protected, l.kept = files, files != nil || !memo.Inherited
	}
	return nil
}

func findProtected(ctx context.Context, workspace string, globs []string) (files []protectedFile, _ error) {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	room := int64(maxProtected)
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err = errors.Join(err, ctx.Err()); err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			named := slices.ContainsFunc(globs, func(glob string) bool {
				return slices.Contains(strings.Split(glob, "/"), entry.Name())
			})
			if !named && fspath.Generated(root.FS(), name) {
				return fs.SkipDir
			}
			return nil
		}
		matches := slices.ContainsFunc(globs, func(glob string) bool { return fspath.MatchGlob(glob, name) })
		if !matches || !entry.Type().IsRegular() && entry.Type() != fs.ModeSymlink {
			return nil
		}
		file, err := readProtected(root, name, room)
		room -= int64(len(file.Data))
		if room < 0 {
			return errors.New("they hold more than 32 MiB: narrow the globs")
		}
		files = append(files, file)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("keep the files that protect names: %w", err)
	}
	return files, nil
}

// readProtected reads a file as it is now, up to one byte past a limit.
func readProtected(root *os.Root, name string, limit int64) (protectedFile, error) {
	info, err := root.Lstat(name)
	if err != nil {
		return protectedFile{}, err
	}
	found := protectedFile{Name: name, Mode: info.Mode()}
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := root.Readlink(name)
		found.Data = []byte(target)
		return found, err
	}
	found.Data, err = fspath.Read(root, name, limit+1)
	return found, err
}

// restore puts back the protected files that differ, looks for them in the latest commit, and records that.
// It returns what to tell the model.
func (l *loop) restore(ctx context.Context) (string, error) {
	if len(l.task.Protect) == 0 {
		return "", nil
	}
	if err := l.protect(ctx); err != nil {
		return "", err
	}
	notice, _, err := journal.Remember(ctx, l.call, restoredMemo, func(memo *tools.Memo) (string, error) {
		notice, err := l.putBack()
		memo.Summary = strings.TrimSpace(notice + "\n" + l.committedChanges(ctx))
		return l.call.Mask(memo.Summary), errors.Join(err, context.Cause(ctx)) // a stop may have cut git short
	})
	return notice, err
}

// putBack returns a line that names the files which it put back, or nothing.
func (l *loop) putBack() (string, error) {
	if len(l.protected) == 0 {
		return "", nil
	}
	root, err := os.OpenRoot(l.call.Workspace())
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()
	var names []string
	for _, file := range l.protected {
		now, readErr := readProtected(root, file.Name, int64(len(file.Data)))
		if readErr == nil && now.Mode == file.Mode && bytes.Equal(now.Data, file.Data) {
			continue
		}
		if writeErr := file.write(root); writeErr != nil {
			err = errors.Join(err, fmt.Errorf("put back the protected file %s: %w", file.Name, writeErr))
		} else {
			names = append(names, file.Name)
		}
	}
	if len(names) == 0 {
		return "", err
	}
	return "Remit put back protected files that were changed or removed: " + strings.Join(names, ", "), err
}

// write replaces whatever stands at the file's path. It writes through no link, which could lead to another file.
func (f protectedFile) write(root *os.Root) error {
	for i, c := range f.Name {
		if c != '/' {
			continue
		}
		dir := f.Name[:i]
		if info, err := root.Lstat(dir); err == nil && info.IsDir() {
			continue
		}
		if err := errors.Join(root.RemoveAll(dir), root.Mkdir(dir, 0o755)); err != nil {
			return err
		}
	}
	if err := root.RemoveAll(f.Name); err != nil {
		return err
	}
	if f.Mode.Type() == fs.ModeSymlink {
		return root.Symlink(string(f.Data), f.Name)
	}
	file, err := root.OpenFile(f.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(f.Data)
	return errors.Join(err, file.Chmod(f.Mode), file.Sync(), file.Close())
}
