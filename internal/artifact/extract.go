package artifact

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/plain"
)

// An Artifact is the files that a build left, with its report.
type Artifact struct {
	Report  Report
	entries []Entry
}

// Entry returns the file or link of a name.
func (a *Artifact) Entry(name string) (_ Entry, found bool) {
	i := slices.IndexFunc(a.entries, func(e Entry) bool { return e.Name == name })
	if i < 0 {
		return Entry{}, false
	}
	return a.entries[i], true
}

// ErrExists reports that an artifact would replace files.
var ErrExists = errors.New("it would replace files")

// Extractable reports whether a name stays within a folder and out of any repository there.
func Extractable(name string) bool {
	return fs.ValidPath(name) && name != "." && !slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return strings.EqualFold(part, ".git")
	})
}

// Open reads an artifact as the store has it. It refuses one that could write outside a folder.
func Open(archive []byte) (*Artifact, error) {
	a, err := open(archive)
	if err != nil {
		return nil, fmt.Errorf("read the artifact: %w", err)
	}
	return a, nil
}

func open(archive []byte) (*Artifact, error) {
	zipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	a, names := &Artifact{}, map[string]bool{}
	r := tar.NewReader(io.LimitReader(zipped, 2*MaxBytes))
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		e := Entry{Name: header.Name, Executable: header.Mode&0o100 != 0, Link: header.Linkname}
		isFile := header.Typeflag == tar.TypeReg && e.Link == "" && header.Size <= MaxBytes
		isLink := header.Typeflag == tar.TypeSymlink && e.Link == path.Clean(e.Link) && !path.IsAbs(e.Link) &&
			filepath.IsLocal(path.Join(path.Dir(e.Name), e.Link))
		if !Extractable(e.Name) || names[e.Name] || !isFile && !isLink {
			return nil, fmt.Errorf("%q is not a file or a link within it", e.Name)
		}
		e.Data, err = io.ReadAll(r)
		if err == nil && e.Name == ReportFile {
			err = json.Unmarshal(e.Data, &a.Report)
		}
		if err != nil {
			return nil, err
		}
		a.entries, names[e.Name] = append(a.entries, e), true
	}
	for _, e := range a.entries {
		for dir := path.Dir(e.Name); dir != "."; dir = path.Dir(dir) {
			if names[dir] {
				return nil, fmt.Errorf("%q lies below a file or a link", e.Name)
			}
		}
	}
	if !names[ReportFile] {
		return nil, errors.New("it has no report")
	}
	return a, nil
}

// Extract writes the artifact into a folder, which it makes if need be. If a file
// there differs from the artifact's, it writes nothing and returns ErrExists,
// unless replace is set. It never replaces a folder, or writes through a link.
func (a *Artifact) Extract(dir string, replace bool) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	var pending []Entry
	var taken []string
	for _, e := range a.entries {
		exists, same, err := e.compare(root)
		if err != nil {
			return err
		}
		if exists && !same {
			taken = append(taken, e.Name)
		}
		if !same {
			pending = append(pending, e)
		}
	}
	if len(taken) > 0 && !replace {
		return fmt.Errorf("%w: %s", ErrExists, strings.Join(plain.First(taken, 5), ", "))
	}
	for _, e := range pending {
		if err := e.write(root); err != nil {
			return fmt.Errorf("write %s: %w", e.Name, err)
		}
	}
	return nil
}

// compare looks at what is in an entry's place.
func (e Entry) compare(root *os.Root) (exists, same bool, err error) {
	for dir := path.Dir(e.Name); dir != "."; dir = path.Dir(dir) {
		if info, err := root.Lstat(dir); err == nil && !info.IsDir() {
			return false, false, fmt.Errorf("%s is in the way of a folder", filepath.Join(root.Name(), dir))
		}
	}
	info, err := root.Lstat(e.Name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, false, nil
	case err != nil:
		return false, false, err
	case info.IsDir():
		return false, false, fmt.Errorf("the folder %s is in the way of a file", filepath.Join(root.Name(), e.Name))
	case e.Link != "":
		target, _ := root.Readlink(e.Name) // what is no link differs
		return true, target == e.Link, nil
	case !info.Mode().IsRegular() || info.Size() != int64(len(e.Data)):
		return true, false, nil
	}
	data, err := root.ReadFile(e.Name)
	return true, bytes.Equal(data, e.Data), err
}

// write puts an entry in place whole or not at all.
func (e Entry) write(root *os.Root) error {
	if err := root.MkdirAll(path.Dir(e.Name), 0o777); err != nil {
		return err
	}
	temp, mode := path.Join(path.Dir(e.Name), ".remit-"+rand.Text()), fs.FileMode(0o666)
	if e.Executable {
		mode = 0o777
	}
	var err error
	if e.Link != "" {
		err = root.Symlink(e.Link, temp)
	} else {
		err = root.WriteFile(temp, e.Data, mode)
	}
	if err == nil {
		err = root.Rename(temp, e.Name)
	}
	if err != nil {
		_ = root.Remove(temp) // it may never have been made
	}
	return err
}
