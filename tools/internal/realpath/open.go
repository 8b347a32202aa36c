package realpath

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// ErrMoved reports that a resolved path has come to hold a link.
var ErrMoved = errors.New("it was replaced by a link after it was checked")

// An entry is looked at and then opened, and the two must be the same file. One
// that was replaced in between, as an editor's save does, is looked at again.
const maxLooks = 100

var errRestless = errors.New("it keeps being replaced; try again once it is left alone")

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

// foreign reports whether only some other user can add to a folder.
func foreign(dir string) bool {
	info, err := os.Lstat(dir)
	if err != nil {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && info.IsDir() && int(stat.Uid) != os.Geteuid() && info.Mode()&0o022 == 0
}

// descend opens a folder of a folder, without following a link.
func descend(parent *os.Root, name string, create bool) (*os.Root, error) {
	if create {
		_ = parent.Mkdir(name, 0o777) // if that mattered, Lstat fails
	}
	for range maxLooks {
		named, err := parent.Lstat(name)
		switch {
		case err != nil:
			return nil, err
		case named.Mode()&fs.ModeSymlink != 0:
			return nil, ErrMoved
		case !named.IsDir():
			return nil, syscall.ENOTDIR
		}
		child, err := parent.OpenRoot(name)
		if err != nil {
			return nil, err
		}
		opened, err := child.Stat(".")
		if err == nil && os.SameFile(named, opened) {
			return child, nil
		}
		_ = child.Close() // it was only read
		if err != nil {
			return nil, err
		}
	}
	return nil, errRestless
}

// OpenIn opens a regular file of a folder for reading, without following a link.
func OpenIn(dir *os.Root, name string) (*os.File, fs.FileInfo, error) {
	for range maxLooks {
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
		opened, err := f.Stat()
		if err == nil && os.SameFile(named, opened) && opened.Mode().IsRegular() {
			return f, opened, nil
		}
		_ = f.Close() // it was only read
		if err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, errRestless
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

// Read returns up to limit bytes of a resolved regular file, without following any link.
// The file's description is nil if it could not be opened.
func Read(real string, limit int64) ([]byte, fs.FileInfo, error) {
	f, info, err := Open(real)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = f.Close() }() // it is only read
	data, err := io.ReadAll(io.LimitReader(f, limit))
	return data, info, err
}

// describe names the whole path in an error, where os.Root names only its last part.
func describe(path string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
