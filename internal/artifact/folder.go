package artifact

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// maxFolderFiles bounds the files that ReadFolder takes.
const maxFolderFiles = 5000

// ReadFolder returns all of a folder's files and links, but for a repository and an earlier artifact's report.
func ReadFolder(dir string) (entries []Entry, _ error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	room := int64(MaxBytes)
	err = fs.WalkDir(root.FS(), ".", func(name string, found fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case found.IsDir() && name != "." && !Extractable(name):
			return fs.SkipDir
		case found.IsDir() || !Extractable(name) || name == ReportFile:
			return nil
		}
		e, err := readEntry(root, name, room)
		if entries, room = append(entries, e), room-int64(len(e.Data)); len(entries) > maxFolderFiles {
			return errors.New("it has more than 5,000 files; leave only what the tool needs")
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", dir, err)
	}
	return entries, nil
}

func readEntry(root *os.Root, name string, room int64) (e Entry, _ error) {
	e.Name = name
	info, err := root.Lstat(name)
	switch {
	case err != nil:
	case info.Mode().Type() == fs.ModeSymlink:
		e.Link, err = root.Readlink(name) // Open refuses one that leads out
	case !info.Mode().IsRegular():
		err = fmt.Errorf("%s is neither a file nor a link; remove it", name)
	case info.Size() > room:
		err = errors.New("it holds more than 32 MiB; leave only what the tool needs")
	default:
		e.Executable = info.Mode()&0o100 != 0
		e.Data, err = root.ReadFile(name)
	}
	return e, err
}

// File returns the content of one of the artifact's files.
func (a *Artifact) File(name string) (data []byte, found bool) {
	e, found := a.Entry(name)
	return e.Data, found && e.Link == ""
}
