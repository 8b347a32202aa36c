package review

import (
	"strings"
	"testing"
)

func TestCommandLead(t *testing.T) {
	for command, want := range map[string]string{
		"tail -30": "tail", "git log -3": "git log", "python3 -m unittest -v": "python3 -m unittest",
		"npm run test": "npm run test", "rm a": "", "git push origin": "", "git -C x log": "", "python3 -c x": "",
	} {
		if got := strings.Join(commandLead(strings.Fields(command)), " "); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}
