package snapshot

import (
	"context"
	"errors"
	"os"
	"testing"
)

// A meddler acts each time that a walk checks its context, which is after each entry.
type meddler struct {
	context.Context
	act func()
}

func (m meddler) Err() error {
	m.act()
	return m.Context.Err()
}

func TestAFolderThatVanishesDuringTheWalkIsNoChange(t *testing.T) {
	root := t.TempDir()
	if err := errors.Join(os.WriteFile(root+"/file", nil, 0o600), os.Mkdir(root+"/fleeting", 0o700)); err != nil {
		t.Fatal(err)
	}
	visited := 0
	during := contents(meddler{t.Context(), func() {
		if visited++; visited == 2 { // the root has been listed
			if err := os.Remove(root + "/fleeting"); err != nil {
				t.Error(err)
			}
		}
	}}, root)
	if after := contents(t.Context(), root); during != after {
		t.Errorf("the digest was %s during the removal and %s after it", during, after)
	}
	if err := os.Remove(root + "/file"); err != nil || contents(t.Context(), root) == during {
		t.Errorf("removing a file left the digest as it was (%v)", err)
	}
}
