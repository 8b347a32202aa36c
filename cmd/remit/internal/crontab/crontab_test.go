package crontab

import (
	"encoding/json"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/jobctx"
)

// exactly allows just the text, unless PATH is set.
func exactly(command string, env jobctx.Vars) []jobctx.Rule {
	rules := []jobctx.Rule{{Action: jobctx.Allow, Tool: "shell", Pattern: command}}
	if _, set := env["PATH"]; set {
		rules = append(rules, jobctx.Rule{Action: jobctx.Allow, Tool: "shell"})
	}
	return rules
}

// edgeCases is a crontab that the end-to-end tests import too.
const edgeCases = "../../../../config/testdata/edge.crontab"

var ownCrontab = Options{Name: "mine", User: "me", Home: "/home/me", Zone: "Asia/Tokyo", Rules: exactly}

func noteLines(notes []Note) (lines []int) {
	for _, note := range notes {
		lines = append(lines, note.Line)
	}
	return lines
}

func shellOf(t *testing.T, r jobctx.Routine) (with struct{ Command, Stdin string }) {
	if err := json.Unmarshal(r.Steps[0].With, &with); err != nil {
		t.Fatal(err)
	}
	return with
}

func TestImportEdgeCases(t *testing.T) {
	files, notes := Import(mustRead(t, edgeCases), ownCrontab)
	if len(files) != 3 || !slices.Equal(noteLines(notes), []int{2, 10}) {
		t.Fatalf("got %d files and the notes %v", len(files), notes)
	}
	for i, want := range [][5]string{
		{"mine-echo", "30 2 * * 7", "Europe/Berlin", "/bin/sh -c 'echo day-$(date +%F) # part of the command'", ""},
		{"mine-cat", "0 9 * * mon-fri", "Europe/Berlin", "/bin/sh -c cat", "line one\nline two\n"},
		{"mine-echo-2", "0 0 * * *", "UTC", "/bin/sh -c 'FOO=1 echo no-final-newline'", ""},
	} {
		r := mustParse(t, string(files[i].YAML))
		with := shellOf(t, r)
		if got := [5]string{r.Name, r.Schedule, r.Timezone, with.Command, with.Stdin}; got != want || files[i].Name != r.Name+".yaml" {
			t.Errorf("%s: got %q, want %q", files[i].Name, got, want)
		}
		env, pattern := jobctx.Vars{"EMPTY": "", "PADDED": " a b ", "LOGNAME": "me"}, with.Command
		if i == 2 {
			env["PATH"], pattern = "$HOME/bin:/usr/bin", ""
		}
		approval := &jobctx.Context{Rules: []jobctx.Rule{{Action: "allow", Tool: "shell", Pattern: pattern}}, Scopes: jobctx.Scopes{Exec: "host"}}
		if !reflect.DeepEqual(r.Steps[0].Env, env) || !reflect.DeepEqual(r.Approval, approval) ||
			r.Workspace != "/home/me" || r.Overlap != "allow" || r.Catchup != "none" || r.Timeout != jobctx.NoTimeout {
			t.Errorf("got\n%s", files[i].YAML)
		}
		if explained := strings.Contains(string(files[i].YAML), "all of shell"); explained != (i == 2) {
			t.Errorf("the comment on a broad rule is wrong in\n%s", files[i].YAML)
		}
	}
	if !strings.HasPrefix(string(files[0].YAML), "# written for this project\n") {
		t.Error("the comment was lost")
	}
}

func TestImportKeepsWhatItCanAndReportsTheRest(t *testing.T) {
	opts := ownCrontab
	opts.System = true
	files, notes := Import([]byte(`SHELL=/bin/bash
@daily me cd /x && ./backup.sh
@daily other ls
61 * * * * me ls
* * * * * me
@daily me echo '${{ x }}'
CRON_TZ=Nowhere
@daily me ls`), opts)
	if len(files) != 1 || !slices.Equal(noteLines(notes), []int{3, 4, 5, 6, 8}) {
		t.Fatalf("got %d files and the notes %v", len(files), notes)
	}
	if r := mustParse(t, string(files[0].YAML)); r.Name != "mine-backup" || r.Timezone != "Asia/Tokyo" || shellOf(t, r).Command != "cd /x && ./backup.sh" {
		t.Errorf("got\n%s", files[0].YAML)
	}
}

func TestImportedTextRunsAsItDidUnderCron(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("bash is not installed")
	}
	files, _ := Import([]byte(`* * * * * printf '\%s|' "it's" 'a\b'; cat%5\% off%`), ownCrontab)
	with := shellOf(t, mustParse(t, string(files[0].YAML)))
	cmd := exec.Command(bash, "-c", with.Command)
	cmd.Stdin = strings.NewReader(with.Stdin)
	if out, err := cmd.Output(); err != nil || string(out) != "it's|a\\b|5% off\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func FuzzImport(f *testing.F) {
	f.Add(mustRead(f, edgeCases), false)
	f.Add([]byte("HOME=/x\nRANDOM_DELAY=5\n'A'=\"b\"\n-@hourly me a\\%b%c\n"), true)
	f.Fuzz(func(t *testing.T, data []byte, system bool) {
		opts := ownCrontab
		opts.System = system
		files, _ := Import(data, opts)
		names := map[string]bool{}
		for _, file := range files {
			if r := mustParse(t, string(file.YAML)); len(r.Steps) != 1 || len(r.Approval.Rules) != 1 || names[file.Name] || strings.Contains(file.Name, "/") {
				t.Errorf("%s:\n%s", file.Name, file.YAML)
			}
			names[file.Name] = true
		}
	})
}

func mustParse(t *testing.T, text string) jobctx.Routine {
	t.Helper()
	r, err := config.ParseRoutine([]byte(text), "/routines/r.yaml", nil)
	if err != nil {
		t.Fatalf("%.300q: %v", text, err)
	}
	return r
}

func mustRead(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
