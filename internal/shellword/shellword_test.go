package shellword

import (
	"os/exec"
	"testing"
)

func TestAShellReadsBackOneWord(t *testing.T) {
	for name, want := range map[string]string{
		"a/b.sh": "a/b.sh", "it's a\nname": "it's a\nname", "$(echo x);*": "$(echo x);*", "~": "~", "": "", "-c": "./-c", "+x": "./+x",
	} {
		out, err := exec.Command("sh", "-c", "printf '[%s]' "+Path(name)).Output()
		if err != nil || string(out) != "["+want+"]" {
			t.Errorf("%q is read as %s, %v", name, out, err)
		}
	}
}
