package review

import (
	"strings"
	"testing"
)

func TestCommandLead(t *testing.T) {
	for command, want := range map[string]string{
		"tail -30": "tail", "git log -3": "git log", "python3 -m unittest -v": "python3 -m unittest",
		"npm run test": "npm run test", "rm a": "", "git push origin": "", "python3 -c x": "",
		"git -C x log -3": "git -C x log", "git --no-pager -C x diff a": "git --no-pager -C x diff",
		"git --no-pager push origin": "", "git -C x reset": "", "git -C * log": "", "git -c a=b log": "", "git -C": "",
	} {
		if got := strings.Join(commandLead(strings.Fields(command)), " "); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}
