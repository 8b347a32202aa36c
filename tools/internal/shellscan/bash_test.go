package shellscan

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/remit-run/remit/jobctx"
)

var (
	seed   = flag.Uint64("shell.seed", 1, "the seed of the differential test")
	rounds = flag.Int("shell.rounds", 2000, "how many scripts the differential test makes")
)

// In a shape, C stands for a command, W for a word and Q for a command in single quotes.
// None holds a slash or a tilde, so a script can touch only its temporary folder.
var (
	commandShapes = []string{
		"one W", "two W W", "one", "echo W", ": W", "C; C", "C && C", "C || C", "C | C", "C\nC", "C & wait", "( C )", "{ C; }", "! C", "time C",
		"if C; then C; else C; fi", "for x in W W; do C; done", "case W in W) C;; *) C;; esac", "f() { C; }; f W", "x=W; C", "y=W C",
		"x='a[$(two)]'; C", "x='$(two)'; C", "x=two; C", "x='-v a[$(two)]'; C", "x=1; C", "a=(W W); C", "export y=W", "declare x=W", "declare -a x=W",
		"env one W", "env y=W two", "timeout 5 one W", "nice W W", "command one W", "exec two W", "echo W | xargs one", "echo W | xargs -I@ two @ W",
		"find . -maxdepth 0 -exec one W {} \\;", "find . -maxdepth 0 W W W", "sh -c Q", "bash -c Q", "trap Q EXIT", "W W",
		"[ W = W ]", "[ W W ]", "test W", "[[ W == W ]]", "[[ W =~ W ]]", "[[ W -eq W ]]", "(( W ))", "printf W W", "read W <<< W", "unset W",
		": <<E\nW\nE\nC", ": <<'E'\nW\nE\nC", ": <<-E\n\tW\n\tE\nC", "one <<< W", "one >out W", "one 2>&1 W", "C # W\nC", "one W \\\n W",
	}
	wordShapes = []string{
		"a", "b", "two", "1", "x", "-v", "''", "'a b'", `"W"`, "WW", "$x", `"$x"`, "$y", `"$@"`, `"${a[@]}"`, "$(C)", `"$(C)"`, "`C`", "<(C)", "Q", `\W`,
		"${y:-W}", `"${y:-W}"`, `"${x:+W}"`, "${x#W}", `"${x%W}"`, "${x:W}", "${a[W]}", "$((W))", "$((x + 1))", "{W,W}", "{1..2}", "o*", "[ab]", `$'a\tb'`, `$'W'`,
		"'$(two)'", `\$(two)`, `"\"W"`,
	}
	noise = []string{
		"'", `"`, `\`, "\\\n", "\n", "`", "$", "(", ")", "{", "}", "[", "]", "#", " ", "\t", ";", "&", "|", "<", "!", "=", ",", "E", "\nE\n", "$(", "${", " two ", "\r", "é",
	}
)

func generate(r *rand.Rand, shapes []string, depth int) string {
	if depth == 0 {
		shapes = shapes[:5]
	}
	var text strings.Builder
	for _, char := range shapes[r.IntN(len(shapes))] {
		switch char {
		case 'C':
			text.WriteString(generate(r, commandShapes, max(0, depth-1)))
		case 'W':
			text.WriteString(generate(r, wordShapes, max(0, depth-1)))
		case 'Q':
			text.WriteString("'" + strings.ReplaceAll(generate(r, commandShapes, max(0, depth-1)), "'", `'\''`) + "'")
		default:
			text.WriteRune(char)
		}
	}
	return text.String()
}

// A rig runs bash in a temporary folder, with only a few wrappers and recording stand-ins on its PATH.
type rig struct{ bin string }

// recorder is the stand-in for a command of any name, which is its first argument.
const recorder = ".recorder"

func newRig(t testing.TB) rig {
	r := rig{bin: t.TempDir()}
	for _, name := range strings.Fields("bash sh env timeout nice xargs find") {
		program, err := exec.LookPath(name)
		if err != nil {
			t.Skipf("%s is not installed", name)
		}
		if err := os.Symlink(program, filepath.Join(r.bin, name)); err != nil {
			t.Fatal(err)
		}
	}
	for name, firstWord := range map[string]string{"one": "one", "two": "two", recorder: ""} {
		standIn := "#!/bin/sh\nIFS=' '; set -- " + firstWord + " \"$@\"; printf '%s\\0' \"$*\" >>\"$CALLS\"\n"
		if err := os.WriteFile(filepath.Join(r.bin, name), []byte(standIn), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

// run returns the stand-ins' calls. Each script has its own log, because a background job may outlive it.
func (r rig) run(t *testing.T, text string) []string {
	calls := filepath.Join(t.TempDir(), "calls")
	if err := os.WriteFile(calls, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(r.bin, "bash"), "-c", "--", text)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"PATH=" + r.bin, "HOME=" + cmd.Dir, "CALLS=" + calls}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 2 * time.Second
	_, _ = cmd.CombinedOutput() // many scripts fail; reading to the end waits for their children too
	return readCalls(t, calls)
}

func readCalls(t *testing.T, path string) []string {
	log, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.FieldsFunc(string(log), func(r rune) bool { return r == 0 })
}

// foresees reports whether a deny of exactly a call's words stops a script.
func foresees(script Script, call string) bool {
	return decide(script, rule(jobctx.Allow, ""), rule(jobctx.Deny, strings.ToValidUTF8(call, "*"))) == jobctx.Deny
}

// Whatever bash really ran, a deny of exactly those words must have stopped the script.
func TestNoCommandRunsUnseenInRealBash(t *testing.T) {
	shell, r := newRig(t), rand.New(rand.NewPCG(*seed, 0))
	scripts, calls := 0, 0
	for range *rounds {
		text := generate(r, commandShapes, 1+r.IntN(3))
		for range r.IntN(3) {
			at := r.IntN(len(text) + 1)
			text = text[:at] + noise[r.IntN(len(noise))] + text[at:]
		}
		script, err := Scan(text, nil)
		if err != nil || whyOpaque(script) != "" {
			continue
		}
		scripts++
		for _, ran := range shell.run(t, text) {
			calls++
			if !foresees(script, ran) {
				t.Errorf("%q ran %q unseen", text, ran)
			}
		}
	}
	t.Logf("bash ran %d scripts, which made %d calls", scripts, calls)
	if scripts < *rounds/5 || calls < *rounds/5 {
		t.Error("too few scripts were transparent for the test to mean much")
	}
}
