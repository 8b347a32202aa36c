package routinedir

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestList(t *testing.T) {
	t.Chdir(t.TempDir())
	for name := range strings.FieldsSeq("a.yaml b.YML c.json .d.yaml .#a.yaml #a.yaml a.yaml~ a.yaml.swp notes.txt sub.yaml/e.yaml r.schema.json policy.yaml") {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	files, err := List(".", "", "sub.yaml/../policy.yaml")
	if err != nil || !slices.Equal(files, []string{"a.yaml", "b.YML", "c.json"}) {
		t.Errorf("got %q, %v", files, err)
	}
}
