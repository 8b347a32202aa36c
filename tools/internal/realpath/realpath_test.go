package realpath

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

func TestALinkMadeAfterTheCheckLeadsNowhere(t *testing.T) {
	for _, swapped := range []string{"dir", "dir/file"} {
		root := realTempDir(t)
		err := errors.Join(os.Mkdir(root+"/dir", 0o700), os.Mkdir(root+"/other", 0o700), os.WriteFile(root+"/dir/file", nil, 0o600),
			os.WriteFile(root+"/other/file", nil, 0o600), os.WriteFile(root+"/dir/sibling", nil, 0o600))
		real, resolveErr := Resolve(root, "dir/file")
		f, _, openErr := Open(real)
		if err := errors.Join(err, resolveErr, openErr, f.Close()); err != nil {
			t.Fatal(err)
		}
		target := map[string]string{"dir": "other", "dir/file": "sibling"}[swapped]
		if err := errors.Join(os.RemoveAll(root+"/"+swapped), os.Symlink(target, root+"/"+swapped)); err != nil {
			t.Fatal(err)
		}
		if _, _, err := Open(real); !errors.Is(err, ErrMoved) {
			t.Errorf("with %s swapped: %v", swapped, err)
		}
	}
}

func realTempDir(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestAFileOpensWhileItIsBeingSaved(t *testing.T) {
	file := realTempDir(t) + "/file"
	save := func() error { return errors.Join(os.WriteFile(file+".new", nil, 0o600), os.Rename(file+".new", file)) }
	if err := save(); err != nil {
		t.Fatal(err)
	}
	var saved atomic.Bool
	var saver sync.WaitGroup
	defer saver.Wait()
	saver.Go(func() {
		defer saved.Store(true)
		for range 2000 {
			if err := save(); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for !saved.Load() {
		f, _, err := Open(file)
		if err != nil {
			t.Fatal(err)
		}
		_ = f.Close()
	}
}

func TestResolve(t *testing.T) {
	root := realTempDir(t)
	if err := errors.Join(os.MkdirAll(root+"/a/b", 0o700), os.Symlink("a/b", root+"/deep"), os.Symlink(root+"/none", root+"/dangling"),
		os.Symlink("loop", root+"/loop")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"deep/../new": "/a/new", "dangling/new": "/none/new", "./a//b/": "/a/b"} {
		if got, err := Resolve(root, path); err != nil || got != root+want {
			t.Errorf("%s: got %s, %v; want %s", path, got, err, root+want)
		}
	}
	if got, err := Resolve(root, "loop"); err == nil {
		t.Errorf("a loop resolved to %s", got)
	}
}
