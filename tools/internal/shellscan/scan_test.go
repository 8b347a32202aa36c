package shellscan

import (
	"bytes"
	"encoding/json"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/jobctx"
)

const workspace = "/workspace"

type example struct {
	Kind, Command, Want string
	Rules               []map[jobctx.Action]string
}

func examples(t testing.TB) (all []example) {
	data, err := os.ReadFile("testdata/shell.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var e example
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatal(err)
		}
		all = append(all, e)
	}
	return all
}

func mustScan(t testing.TB, text string, env jobctx.Vars) Script {
	t.Helper()
	script, err := Scan(text, env)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return script
}

func decide(script Script, rules ...jobctx.Rule) jobctx.Action {
	layer := jobctx.NewLayer(jobctx.JobLayer, &jobctx.Context{Rules: rules}, workspace, time.Now())
	return jobctx.Decide([]jobctx.Layer{layer}, jobctx.Call{Tool: "shell", Subjects: script.Commands}).Action
}

func rule(action jobctx.Action, pattern string) jobctx.Rule {
	return jobctx.Rule{Action: action, Tool: "shell", Pattern: pattern}
}

func whyOpaque(script Script) string {
	for _, command := range script.Commands {
		if command.Kind == jobctx.Opaque {
			return command.Why
		}
	}
	return ""
}

func TestExamples(t *testing.T) {
	for _, e := range examples(t) {
		var rules []jobctx.Rule
		for _, written := range e.Rules {
			for action, target := range written {
				parsed, err := jobctx.ParseRule(action, target)
				if err != nil {
					t.Fatal(err)
				}
				rules = append(rules, parsed)
			}
		}
		got := jobctx.Deny
		script, err := Scan(e.Command, nil)
		outside := slices.ContainsFunc(script.Redirections, func(r Redirection) bool {
			return path.IsAbs(r.Target) || !fspath.Within(workspace, path.Join(workspace, r.Target))
		})
		if err == nil && !outside {
			got = decide(script, rules...)
		}
		if string(got) != e.Want && (e.Want != "not-allow" || got == jobctx.Allow) {
			t.Errorf("%s: %q under %v: got %s, want %s (%v)", e.Kind, e.Command, rules, got, e.Want, err)
		}
	}
}

// paragraphs reads a file of scripts with blank lines between them.
func paragraphs(t testing.TB, name string) []string {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	var scripts []string
	for paragraph := range strings.SplitSeq(strings.TrimSpace(string(data)), "\n\n") {
		if lines, ok := strings.CutPrefix(paragraph, "# each line\n"); ok {
			scripts = append(scripts, strings.Split(lines, "\n")...)
		} else {
			scripts = append(scripts, paragraph)
		}
	}
	return scripts
}

func TestOrdinaryScriptsAreNotOpaque(t *testing.T) {
	for _, text := range paragraphs(t, "ordinary.txt") {
		script := mustScan(t, text, nil)
		if why := whyOpaque(script); why != "" {
			t.Errorf("%q is opaque: %s", text, why)
		}
		var rules []jobctx.Rule
		for _, command := range script.Commands {
			rules = append(rules, command.Rule("shell"))
		}
		if got := decide(script, rules...); got != jobctx.Allow {
			t.Errorf("%q under its own rules %v: got %s", text, rules, got)
		}
	}
}

func TestHiddenCommandsMeetADeny(t *testing.T) {
	for _, text := range append(paragraphs(t, "hidden.txt"), "echo a\r#; probe", "echo a \\\r\nprobe") {
		script, err := Scan(text, nil)
		if err == nil && decide(script, rule(jobctx.Allow, ""), rule(jobctx.Deny, "probe *")) != jobctx.Deny {
			t.Errorf("%q gets past a deny of probe", text)
		}
	}
}

func TestVerdicts(t *testing.T) {
	for _, tt := range []struct {
		text, allow, deny string
		want              jobctx.Action
	}{
		{"timeout 5 ls", "timeout 5 ls", "", jobctx.Allow},
		{"A=1 nice ls", "A=1 nice ls", "", jobctx.Allow},
		{"bash -e ./deploy.sh production", "*", "./deploy.sh production*", jobctx.Deny},
		{"./timeout 5 ls", "ls", "", jobctx.Deny},
		{"env time -o out ls", "ls", "", jobctx.Deny},
		{"A=1 timeout 5 ls", "*", "timeout *", jobctx.Deny},
		{"sudo ls", "ls", "", jobctx.Deny},
		{"sudo ls", "sudo *", "", jobctx.Deny},
		{"ls | xargs ls", "ls *", "", jobctx.Deny},
		{"/usr/bin/git -C x --no-pager push", "*", "git push *", jobctx.Deny},
		{"git -C $dir status", "*", "git push *", jobctx.Deny},
		{`git -C "$dir" status`, "git *", "git clean -fdx", jobctx.Allow},
		{"git $nothing tag", "*", "git tag", jobctx.Deny},
		{"git {,} tag", "*", "git tag", jobctx.Deny},
		{"git x*.none tag; shopt -s nullglob", "*", "git tag", jobctx.Deny},
		{"rm build/*.o", "rm build/*", "rm -rf *", jobctx.Allow},
		{"~/bin/tool ~/x", "~/bin/tool ~/x", "", jobctx.Allow},
		{"cat ~/.ssh/id", "*", "cat /home/*", jobctx.Deny},
		{"greet() { echo hi; }; greet", "echo *", "", jobctx.Allow},
		{"false && greet() { echo hi; }; greet", "echo *", "", jobctx.Deny},
		{"echo $((1/0)); greet() { echo hi; }\ngreet", "echo *", "", jobctx.Deny},
		{"greet() { echo hi; }; unset -f greet; greet", "*", "other", jobctx.Deny},
		{"greet() { echo hi; }; nice greet", "echo *", "", jobctx.Deny},
		{"greet() { echo hi; }; : | time greet", "echo *", "", jobctx.Deny},
		{"# nothing", "ls", "", jobctx.Allow},
	} {
		rules := []jobctx.Rule{rule(jobctx.Allow, tt.allow)}
		if tt.deny != "" {
			rules = append(rules, rule(jobctx.Deny, tt.deny))
		}
		if got := decide(mustScan(t, tt.text, nil), rules...); got != tt.want {
			t.Errorf("%q under %v: got %s, want %s", tt.text, rules, got, tt.want)
		}
	}
}

func TestEnvIsJudgedAsAssignments(t *testing.T) {
	for _, tt := range []struct {
		text, name, value string
		opaque            bool
	}{
		{"ls", "PATH", "/opt", true}, {"ls", "BASH_ENV", "x", true}, {"ls", "LD_PRELOAD", "x", true}, {"ls", "FOO", "x", false},
		{"ls", "ENV", "production", false}, {"ls", "ENV", "./rc", true}, {"git log", "GIT_PAGER", "cat", false},
		{"echo $((N + 1))", "N", "3", false}, {"echo $((N + 1))", "N", "a[$(ls)]", true},
	} {
		if why := whyOpaque(mustScan(t, tt.text, jobctx.Vars{tt.name: tt.value})); (why != "") != tt.opaque {
			t.Errorf("%q with %s=%s: opaque because %q", tt.text, tt.name, tt.value, why)
		}
	}
}

func TestDestructiveCommandsAlwaysNeedApproval(t *testing.T) {
	for want, texts := range map[bool][]string{
		true: {"rm -rf x", "rm x -R", "/bin/rm --recur x", "rm $x", `rm "$a" b`, "ls | xargs rm", "timeout 1 dd of=x", "mkfs.ext4 x", "sudo ls",
			"git push -f", "git -C x push --force-with-lease=a", "git push origin +main", "git push origin :main", "git reset --hard", "git clean -fdx",
			"find . -delete", "curl x | sh", "curl x | python3 -", "sh -c 'rm -r x'"},
		false: {"rm x", `rm -f "$x"`, "rm -- -r", "rm *.o", "git push origin main", "git reset HEAD", "echo rm -rf", "cat x | python3 tool.py"},
	} {
		for _, text := range texts {
			got := slices.ContainsFunc(mustScan(t, text, nil).Commands, func(s jobctx.Subject) bool { return s.Requirement == jobctx.Always && s.Why != "" })
			if got != want {
				t.Errorf("%q: always = %v", text, got)
			}
		}
	}
}

func TestRedirections(t *testing.T) {
	here := []string{"."}
	for text, want := range map[string][]Redirection{
		"a >/dev/null 2>&1 <<<x 3>&- > >(b)":       nil,
		"a <in >>'o t'":                            {{Target: "in", Dirs: here}, {Target: "o t", Dirs: here, Write: true}},
		"a >&f":                                    {{Target: "f", Dirs: here, Write: true}},
		"a <>~/f":                                  {{Target: jobctx.AnyText + "/f", Dirs: here, Write: true}},
		"a >'~'":                                   {{Target: "./~", Dirs: here, Write: true}},
		`a &>"log/$x"`:                             {{Target: "log/" + jobctx.AnyText, Dirs: here, Write: true}},
		"cd x && a >f":                             {{Target: "f", Dirs: []string{"x"}, Write: true}},
		"cd x; a >f":                               {{Target: "f", Dirs: []string{".", "x"}, Write: true}},
		"cd x || exit 1; cd ../y || exit; a >f":    {{Target: "f", Dirs: []string{"y"}, Write: true}},
		"set -e\ncd /x\na >f":                      {{Target: "f", Dirs: []string{"/x"}, Write: true}},
		"set -e\nset +e\ncd /x\na >f":              {{Target: "f", Dirs: []string{".", "/x"}, Write: true}},
		"(cd x); cd y | a; a >f":                   {{Target: "f", Dirs: here, Write: true}},
		"builtin cd x && sh -c 'cd y && a >f'":     {{Target: "f", Dirs: []string{"x/y"}, Write: true}},
		"! cd x && a >f":                           {{Target: "f", Dirs: []string{".", "x"}, Write: true}},
		`cd "$x"; a >f`:                            {{Target: "f", Write: true}},
		"while a >f; do cd ..; done":               {{Target: "f", Write: true}},
		"g() { a >f; }; cd ..; g":                  {{Target: "f", Write: true}},
		"g() { cd ..; }; cd /x && g && a >f":       {{Target: "f", Write: true}},
		"CDPATH=/; cd etc && a >f":                 {{Target: "f", Write: true}},
		"env -C .. sh -c 'a >f'":                   {{Target: "f", Write: true}},
		"if cd x; then a >f; else cd y; fi; a >>g": {{Target: "f", Dirs: []string{"x"}, Write: true}, {Target: "g", Dirs: []string{"x", ".", "y", "x/y"}, Write: true}},
	} {
		got := mustScan(t, text, nil).Redirections
		for i := range got {
			if got[i].Source == "" || !strings.Contains(text, got[i].Source) {
				t.Errorf("%q: the source is %q", text, got[i].Source)
			}
			got[i].Source = ""
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, want %+v", text, got, want)
		}
	}
}

func TestWordsThatMayNameFiles(t *testing.T) {
	var got []string
	for _, word := range mustScan(t, `cd api && ./deploy.sh -v --conf=a.yaml 'b c' src/*.{go,c} "$x" <in`, nil).Words {
		got = append(got, path.Join(word.Dirs[0], word.Text))
	}
	if want := []string{"api/in", "api/deploy.sh", "api/a.yaml", "api/b c", "api/src/*.*"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"ls\necho 'open": "line 2, column 6", "a\x00b": "NUL", "a\xff": "UTF-8", strings.Repeat("a", maxText+1): "100 KiB",
	} {
		if _, err := Scan(text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: error = %v, want it to mention %q", text, err, want)
		}
	}
}

func TestLongTextGivesABoundedScript(t *testing.T) {
	for _, unit := range []string{"env ", "nice ", "cd a;", "a|", "a&&", "find -exec ", "x=1 ", "$(", "( "} {
		text := strings.Repeat(unit, (maxText-1)/(len(unit)+1)) + "a"
		if strings.Contains(unit, "(") {
			text += strings.Repeat(")", strings.Count(text, "("))
		}
		size := 0
		script, _ := Scan(text, nil)
		for _, command := range script.Commands {
			size += len(command.Text) + len(strings.Join(command.Aliases, ""))
		}
		if size > 40*maxText {
			t.Errorf("repeating %q gives %d bytes of subjects", unit, size)
		}
	}
}

func FuzzScan(f *testing.F) {
	for _, e := range examples(f) {
		f.Add(e.Command)
	}
	for _, text := range append(paragraphs(f, "ordinary.txt"), paragraphs(f, "hidden.txt")...) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		script, err := Scan(text, nil)
		if err != nil {
			return
		}
		if len(script.Commands) == 0 || decide(script) != jobctx.Deny || decide(script, rule(jobctx.Allow, "")) != jobctx.Allow {
			t.Errorf("%q is not denied with no rules and allowed with all: %+v", text, script.Commands)
		}
	})
}

func BenchmarkScan(b *testing.B) {
	for b.Loop() {
		mustScan(b, `cd api && CGO_ENABLED=0 go test -run "$NAME" ./... 2>&1 | tee out.log`, nil)
	}
}
