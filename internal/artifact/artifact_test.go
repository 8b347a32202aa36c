package artifact

import (
	"os"
	"path/filepath"
	"testing"
)

func packed(t *testing.T, entries ...Entry) (*Artifact, error) {
	t.Helper()
	data, err := Pack(entries, Report{})
	if err != nil {
		t.Fatal(err)
	}
	return Open(data)
}

func TestOpenRefusesWhatLeavesTheFolder(t *testing.T) {
	for _, entries := range [][]Entry{
		{{Name: "../a"}}, {{Name: "/a"}}, {{Name: "p/.GIT/config"}}, {{Name: "a"}, {Name: "a"}},
		{{Name: "a", Link: "/b"}}, {{Name: "d/a", Link: "../../b"}}, {{Name: "a", Link: "b/.."}}, {{Name: "a", Link: "b"}, {Name: "a/c"}},
	} {
		if _, err := packed(t, entries...); err == nil {
			t.Errorf("%+v is accepted", entries)
		}
	}
}

func TestExtractDoesNotWriteThroughALink(t *testing.T) {
	for name, target := range map[string]string{"dir": ".", "file": "file"} {
		out, mine := t.TempDir(), t.TempDir()
		a, err := packed(t, Entry{Name: "dir/file", Data: []byte("x")}, Entry{Name: "file", Data: []byte("x")})
		if err != nil || os.Symlink(filepath.Join(mine, target), filepath.Join(out, name)) != nil {
			t.Fatal(err)
		}
		err = a.Extract(out, true)
		if left, _ := os.ReadDir(mine); len(left) > 0 || (err != nil) != (name == "dir") {
			t.Errorf("with %s a link: got %v, and %v behind it", name, err, left)
		}
	}
}
