package storage

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage/internal/vault"
)

// Location returns where the store is.
func (s *Store) Location() resource.Location {
	return resource.Location{
		Installation: s.installation, Machine: s.machine, Data: s.data, Private: append([]string{s.data}, s.files...),
	}
}

func (s *Store) openData(opts Options) (err error) {
	if opts.Data == "" {
		return errors.New("none is set: name one with --data")
	}
	if err := os.MkdirAll(opts.Data, 0o700); err != nil {
		return fmt.Errorf("%w; name another with --data", err)
	}
	if s.data, err = realPath(opts.Data); err != nil {
		return err
	}
	if s.machine, err = readOrMake(filepath.Join(s.data, "machine"), newID()); err != nil {
		return err
	}
	key := strings.TrimSpace(opts.Key)
	s.keyInFile = key == ""
	if s.keyInFile {
		if key, err = readOrMake(filepath.Join(s.data, keyFile), rand.Text()+rand.Text()); err != nil {
			return err
		}
	}
	s.vault, err = vault.New(key)
	return err
}

func realPath(path string) (string, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

// readOrMake returns a private file's text, which is fresh if no other process got there first.
func readOrMake(path, fresh string) (string, error) {
	text, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(text)), err
	}
	tmp, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return "", err
	}
	_, err = tmp.WriteString(fresh + "\n")
	if err = errors.Join(err, tmp.Sync(), tmp.Close()); err == nil {
		err = os.Link(tmp.Name(), path)
		if errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	if err := errors.Join(err, os.Remove(tmp.Name())); err != nil {
		return "", err
	}
	text, err = os.ReadFile(path)
	return strings.TrimSpace(string(text)), err
}
