package tools_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

func TestFileToolsStayInsideTheScopes(t *testing.T) {
	outside := t.TempDir()
	t.Setenv("HOME", outside)
	r := newRig(t, nil)
	r.must(os.WriteFile(outside+"/private", []byte("private"), 0o600))
	for link, target := range map[string]string{"dir": outside, "file": outside + "/private", "dangling": outside + "/new", "alias": "locked.env", "hooks": ".git/hooks"} {
		r.must(os.Symlink(target, filepath.Join(r.dir, link)))
	}
	up, err := filepath.Rel(r.dir, outside)
	r.must(err)
	c := &jobctx.Context{Tools: []jobctx.ToolName{"*"}, Rules: []jobctx.Rule{{Action: jobctx.Deny, Tool: "apply_patch", Pattern: "*.env"}}}
	for _, path := range []string{outside + "/new", up + "/new", "~/new", "dir/new", "file", "dangling", "x/../dir/new", "dir/../new", "alias", ".git/config", "a/.GIT/x", "hooks/pre-push"} {
		r.want(r.submit(c, step("write_file", string(writing(path).Params))), "failed denied")
	}
	for _, s := range []jobctx.Step{step("read_file", `{"path": "file"}`), step("list_dir", `{"path": "dir"}`), step("list_dir", `{"path": ".."}`)} {
		r.want(r.submit(c, s), "failed denied")
	}
	c.Write = []string{"*"}
	for _, path := range []string{r.store.Location().Data + "/key", "/proc/self/environ"} {
		if _, err := os.Stat(path); err == nil {
			r.want(r.submit(c, step("read_file", `{"path": "`+path+`"}`)), "failed denied")
		}
	}
	// An entry inside the workspace is no way out of it, even once it has become a link.
	c.Write = []string{filepath.Join(r.dir, "dir")}
	r.want(r.submit(c, step("write_file", string(writing("dir/new").Params))), "failed denied")
	inside, _ := os.ReadDir(r.dir)
	if left, _ := os.ReadDir(outside); len(left) != 1 || len(inside) != 5 || r.read("file") != "private" {
		t.Errorf("files changed: %v, %v", left, inside)
	}
}

func TestWritesKeepModeAndLineEndings(t *testing.T) {
	r := newRig(t, nil)
	path := filepath.Join(r.dir, "f")
	r.must(os.WriteFile(path, []byte("one\r\ntwo\r\ntwo\r\n"), 0o750))
	r.want(r.submit(listing("*"), step("apply_patch", `{"path": "f", "old_string": "two", "new_string": "x"}`)), "failed tool_error")
	r.want(r.submit(listing("*"), step("apply_patch", `{"path": "f", "old_string": "one\ntwo", "new_string": "1\n2"}`)), "succeeded")
	patched := r.read("f")
	r.want(r.submit(listing("*"), step("write_file", `{"path": "f", "content": "a\nb\n"}`)), "succeeded")
	info, err := os.Stat(path)
	r.must(err)
	if entries, _ := os.ReadDir(r.dir); patched != "1\r\n2\r\ntwo\r\n" || r.read("f") != "a\r\nb\r\n" || info.Mode() != 0o750 || len(entries) != 1 {
		t.Errorf("%q, then %q, mode %v, entries %v", patched, r.read("f"), info.Mode(), entries)
	}
}

// The journal is written here as a worker that died in the middle of the patch would have left it.
func TestAnInterruptedPatchHappensExactlyOnce(t *testing.T) {
	digest := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	for found, want := range map[string][2]string{"a": {"succeeded", "aa"}, "aa": {"succeeded", "aa"}, "a, edited": {"failed interrupted", "a, edited"}} {
		r := newRig(t, nil)
		ctx, st := t.Context(), r.store
		r.must(os.WriteFile(filepath.Join(r.dir, "f"), []byte(found), 0o600))
		dead := st.NewWorker("dead")
		dead.Foreground = true
		r.must(st.Heartbeat(ctx, dead))
		patch := step("apply_patch", `{"path": "f", "old_string": "a", "new_string": "aa", "replace_all": true}`)
		job, err := routines.NewJob(new(r.routine(listing("*"), patch)), jobctx.Overrides{}, routines.Request{})
		r.must(err)
		receipts, err := st.Submit(ctx, []storage.Draft{{Job: job, Holder: dead.ID}}, func(storage.Subqueue) bool { return true })
		r.must(err)
		leases, _, err := st.Claim(ctx, &dead, [][]byte{receipts[0].Dispatch.Envelope})
		r.must(err)
		leases[0].Record(jobctx.Event{Type: jobctx.CallStart, Call: "1"}, nil)
		leases[0].Record(jobctx.Event{Type: jobctx.CallMemo, Call: "1", Memo: "file_digests", Data: fmt.Appendf(nil, `{"before": %q, "after": %q}`, digest("a"), digest("aa"))}, nil)
		_, err = leases[0].Flush(ctx)
		r.must(errors.Join(err, st.Retire(ctx, dead.ID)))
		if r.want(leases[0].ID(), want[0]); r.read("f") != want[1] {
			t.Errorf("found %q, left %q", found, r.read("f"))
		}
	}
}
