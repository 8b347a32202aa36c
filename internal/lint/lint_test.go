package lint

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/jobctx"
)

func TestRoutine(t *testing.T) {
	for text, want := range map[string]string{
		"approval: {rules: [{deny: shell(git push *)}, {allow: shell(git *)}]}": `rules[1]: "deny: shell(git push *)" never decides`,
		"approval: {rules: [{allow: shell(git)}, {deny: shell(git *)}]}":        "never decides",
		"approval: {rules: [{allow: shell(git *)}, {deny: shell(git push *)}]}": "",
		"approval: {expires: 2020-01-01}":                                       "expired",
		"at: 2020-01-01 00:00":                                                  "in the past",
		"schedule: '*/90 * * * *'":                                              "@every",
	} {
		r, err := config.ParseRoutine([]byte(text+"\nsteps: [{shell: ls}]"), "r.yaml", nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(Routine(r), "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestPatternsThatHardlyMatch(t *testing.T) {
	for _, tt := range [][4]string{ // an action, a pattern, a step and the warning
		{"allow", "ls:*", "ls -l", "write shell(ls *)"},
		{"allow", "git commit:*", "ls", "write shell(git commit *)"},
		{"deny", "git push origin:*", "ls", "write shell(git push origin *)"},
		{"allow", `"ls *"`, "ls", "quotes"},
		{"deny", "git commit -m 'a b'", "git commit -m 'a b'", "quotes"},
		{"allow", "ls\u00a0*", "ls", "write shell(ls *)"},
		{"allow", "ls  -l", "ls  -l", "write shell(ls -l)"},
		{"deny", "ls  -l", "ls", ""},
		{"allow", "npm run test:*", "ls", ""},
		{"allow", `python3 -c print("it's")`, "ls", ""},
		{"allow", "rake db:*", `rake "db:$INPUT_TASK"`, ""},
		{"allow", `echo a  'b'`, `echo "a  'b'"`, ""},
	} {
		text := fmt.Sprintf("approval: {rules: [{%s: %q}]}\nsteps: [{shell: %q}]", tt[0], "shell("+tt[1]+")", tt[2])
		r, err := config.ParseRoutine([]byte(text), "r.yaml", nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(Routine(r), "\n"); !strings.Contains(got, tt[3]) || tt[3] == "" && got != "" {
			t.Errorf("%s: got %q, want %q", text, got, tt[3])
		}
	}
}

func TestTwoPathsInOne(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "one, folder")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for entry, want := range map[string]int{"/usr, /opt": 2, "/usr /opt": 2, "/usr:/opt": 2, "a,b": 2, "a ~/b": 2, "[/usr, /opt]": 0, ".": 0, "my notes/new": 0} {
		r, err := config.ParseRoutine([]byte("approval:\n  read: "+entry+"\n  write: "+entry+"\nsteps: [{shell: ls}]"), filepath.Join(dir, "r.yaml"), nil)
		if got := Routine(r); err != nil || strings.Count(strings.Join(got, ""), "as one path") != want {
			t.Errorf("%s: got %q, %v", entry, got, err)
		}
	}
}

func TestPolicy(t *testing.T) {
	if got := Policy(config.Policy{}); len(got) != 1 || !strings.Contains(got[0], "no approval block") {
		t.Errorf("a policy that allows nothing gives %q", got)
	}
	c := &jobctx.Context{}
	for i := range 10000 {
		c.Rules = append(c.Rules, jobctx.Rule{Action: jobctx.Allow, Tool: "shell", Pattern: "task" + strconv.Itoa(i) + " *"})
	}
	if got := Policy(config.Policy{Approval: c}); got != nil {
		t.Errorf("rules that all decide give %.200q", got)
	}
}
