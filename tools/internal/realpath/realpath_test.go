package realpath

import (
	"errors"
	"os"
	"testing"
)

func TestALinkMadeAfterTheCheckLeadsNowhere(t *testing.T) {
	for _, swapped := range []string{"dir", "dir/file"} {
		root := t.TempDir()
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
