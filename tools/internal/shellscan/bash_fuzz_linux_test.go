package shellscan

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/sandbox"
)

// confined runs any text in the sandbox, with no network and only a fresh folder to write in.
// It returns the calls of the stand-ins, and of every command that bash did not find.
func (r rig) confined(t *testing.T, text string, patience time.Duration) []string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	work, calls := filepath.Join(root, "work"), filepath.Join(root, "calls")
	if err := errors.Join(os.Mkdir(work, 0o700), os.WriteFile(calls, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err = sandbox.Run(ctx, sandbox.Command{
		Args: []string{"bash", "-c", `ulimit -f 2048; exec bash -c -- "$0"`, text},
		Env: []string{
			"PATH=" + r.bin, "HOME=" + work, "CALLS=" + calls,
			"BASH_FUNC_command_not_found_handle%%=() { " + filepath.Join(r.bin, recorder) + ` "$@"; return 127; }`,
		},
		Dir: work, Write: []string{work, calls}, Toolchains: []string{r.bin}, Output: io.Discard,
		Mechanism: sandbox.Namespaces, Grace: 100 * time.Millisecond,
		Resources: jobctx.Resources{Memory: 256 << 20, Processes: 64},
	})
	if _, limited := errors.AsType[*sandbox.LimitError](err); err != nil && !limited && ctx.Err() == nil {
		t.Fatal(err)
	}
	return readCalls(t, calls)
}

// The script is one of the generator's, or none for seed 0, with the fuzzer's text put in at some place.
func FuzzBash(f *testing.F) {
	if err := sandbox.Check(sandbox.Command{Mechanism: sandbox.Namespaces}); err != nil {
		f.Skipf("support for namespaces is not installed: %v", err)
	}
	shell := newRig(f)
	for seed := range uint64(12) {
		f.Add(seed+1, uint16(seed*7), noise[seed])
	}
	for _, text := range []string{
		"one a | two $(one b)", "for x in a b; do one $x; done", "one <<E\n$(two)\nE", "trap 'two a' EXIT",
		"echo a | xargs one", "three `two`", "f() { one \"$@\"; }; f a", "x=${y:-$(two)}; one ${x/a/b}",
		"cat() { two; }; cat <(one)",
	} {
		f.Add(uint64(0), uint16(0), text)
	}
	var working sync.Once
	f.Fuzz(func(t *testing.T, seed uint64, at uint16, text string) {
		working.Do(func() {
			calls := shell.confined(t, "one a; three b", 5*time.Minute)
			if !slices.Equal(calls, []string{"one a", "three b"}) {
				t.Fatalf("the calls are not recorded: %q", calls)
			}
		})
		if seed != 0 {
			r := rand.New(rand.NewPCG(seed, 0))
			around := generate(r, commandShapes, 1+r.IntN(3))
			cut := int(at) % (len(around) + 1)
			text = around[:cut] + text + around[cut:]
		}
		script, err := Scan(text, nil)
		if err != nil || whyOpaque(script) != "" {
			return
		}
		for _, ran := range shell.confined(t, text, 2*time.Second) {
			if !foresees(script, ran) {
				t.Errorf("%q ran %q unseen", text, ran)
			}
		}
	})
}
