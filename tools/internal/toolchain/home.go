package toolchain

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
)

// writeHome puts files in a folder that jobs can write. Whatever a job left in
// their way is replaced and never opened, and os.Root keeps a job that is
// running meanwhile from leading a write out of the folder.
func writeHome(home string, files map[string][]byte) error {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	if info, err := os.Lstat(home); err != nil || !info.IsDir() {
		return cmp.Or(err, errors.New("it is a symbolic link; remove it"))
	}
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for name, content := range files {
		if err := replace(root, name, content); err != nil {
			return err
		}
	}
	return nil
}

// maxWrites bounds the tries at one file, whose folder a running job may clear meanwhile.
const maxWrites = 10

// replace writes a file with its folders, in place of whatever has their names.
func replace(root *os.Root, name string, content []byte) (err error) {
	for range maxWrites {
		if err = makeFolder(root, path.Dir(name)); err == nil {
			err = writeFile(root, name, content)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

func makeFolder(root *os.Root, name string) error {
	if name == "." {
		return nil
	}
	if err := makeFolder(root, path.Dir(name)); err != nil {
		return err
	}
	if info, err := root.Lstat(name); err == nil && !info.IsDir() {
		_ = root.Remove(name) // if it stays, the write fails
	}
	if err := root.Mkdir(name, 0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// writeFile renames a new file into place, so that a running job never reads half of one.
func writeFile(root *os.Root, name string, content []byte) error {
	if info, err := root.Lstat(name); err == nil && info.IsDir() {
		_ = root.RemoveAll(name)
	}
	temporary := name + "." + rand.Text()
	file, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err == nil {
		err = root.Rename(temporary, name)
	}
	if err != nil {
		_ = root.Remove(temporary)
	}
	return err
}
