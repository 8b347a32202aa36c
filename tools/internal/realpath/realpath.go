// Package realpath resolves paths before a decision and opens exactly those
// paths after it, so that a link made in between leads nowhere.
package realpath

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const maxLinks = 40

// Resolve returns the absolute path without links that path names, starting at
// dir. Parts that do not exist yet are kept, also behind a dangling link.
func Resolve(dir, path string) (string, error) {
	if strings.ContainsRune(path, 0) {
		return "", fmt.Errorf("the path %q holds a NUL", path)
	}
	if !filepath.IsAbs(path) {
		path = dir + "/" + path // not Join, which would take ".." before the link that it follows
	}
	real, todo := "/", strings.Split(path, "/")
	for links := 0; len(todo) > 0; {
		next := filepath.Join(real, todo[0])
		todo = todo[1:]
		target, err := os.Readlink(next)
		if err != nil {
			real = next
			continue
		}
		if links++; links > maxLinks {
			return "", fmt.Errorf("the path %s has too many links", path)
		}
		if filepath.IsAbs(target) {
			real = "/"
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	return real, nil
}

// ErrMoved reports that a resolved path has come to hold a link.
var ErrMoved = errors.New("it was replaced by a link after it was checked")

// OpenDir opens a resolved folder without following any link, and with create makes what is missing.
func OpenDir(real string, create bool) (*os.Root, error) {
	root, err := os.OpenRoot("/")
	at := "/"
	for name := range strings.FieldsFuncSeq(real, func(r rune) bool { return r == '/' }) {
		switch {
		case err == nil:
			parent := root
			root, err = descend(parent, name, create)
			_ = parent.Close() // it was only read
		case errors.Is(err, fs.ErrPermission) && foreign(at):
			// A folder such as /home may be searchable but not readable. No job can plant a link in it.
			root, err = os.OpenRoot(filepath.Join(at, name))
		default:
			return nil, describe(at, err)
		}
		at = filepath.Join(at, name)
	}
	return root, describe(at, err)
}

func foreign(dir string) bool {
	info, err := os.Lstat(dir)
	if err != nil {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && info.IsDir() && int(stat.Uid) != os.Geteuid() && info.Mode()&0o022 == 0
}

func descend(parent *os.Root, name string, create bool) (*os.Root, error) {
	if create {
		_ = parent.Mkdir(name, 0o777) // if that mattered, the next line fails
	}
	named, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !named.IsDir() && named.Mode()&fs.ModeSymlink == 0 {
		return nil, syscall.ENOTDIR
	}
	child, err := parent.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := child.Stat("."); err != nil || !os.SameFile(named, opened) {
		return nil, errors.Join(ErrMoved, child.Close())
	}
	return child, nil
}

// OpenIn opens a regular file of a folder for reading, without following a link.
func OpenIn(dir *os.Root, name string) (*os.File, fs.FileInfo, error) {
	named, err := dir.Lstat(name)
	switch {
	case err != nil:
		return nil, nil, err
	case named.IsDir():
		return nil, nil, syscall.EISDIR
	case named.Mode()&fs.ModeSymlink != 0:
		return nil, nil, ErrMoved
	case !named.Mode().IsRegular():
		return nil, nil, errors.New("it is not a regular file")
	}
	f, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	if opened, err := f.Stat(); err != nil || !os.SameFile(named, opened) {
		return nil, nil, errors.Join(ErrMoved, f.Close())
	}
	return f, named, nil
}

// Open opens a resolved regular file for reading, without following any link.
func Open(real string) (*os.File, fs.FileInfo, error) {
	dir, err := OpenDir(filepath.Dir(real), false)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = dir.Close() }()
	f, info, err := OpenIn(dir, filepath.Base(real))
	return f, info, describe(real, err)
}

func describe(path string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
