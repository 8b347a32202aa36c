package tests

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/remit-run/remit/jobctx"
)

var writeFormat = flag.Bool("format.write", false, "write the archive of this version's format, if it is missing")

// keptRoutine's last step passes only with the secret, the masked input and the first step's masked output.
const keptRoutine = `
schedule: "@yearly"
inputs: {who: nobody, password: typed-in-the-file}
approval:
  tools: [write_file, read_file]
  rules: [{allow: shell(echo *)}, {ask: shell(cat *)}]
  secrets: [TOKEN]
  ask_timeout: 876000h
steps:
  - {id: first, shell: 'echo "$INPUT_WHO" >> log; echo "$TOKEN"', secrets: [TOKEN]}
  - shell: cat log
  - shell: '[ "$SAID" = "$TOKEN" ] && [ "$INPUT_PASSWORD" = "$TYPED" ]'
    env: {SAID: "${{ steps.first.output }}", TYPED: typed-in-the-file}
    secrets: [TOKEN]
`

// A version that changes the format must leave an archive of it, and this test makes one.
func TestThisFormatIsKept(t *testing.T) {
	t.Parallel()
	migrations, err := filepath.Glob("../internal/storage/migrations/*.sql")
	must(t, err)
	archive, err := filepath.Abs(fmt.Sprintf("testdata/format-%d.tar.gz", len(migrations)))
	must(t, err)
	if _, err := os.Stat(archive); err == nil {
		return
	}
	if !*writeFormat {
		t.Fatalf("%s is missing: make it with -format.write", archive)
	}
	s := newSite(t).with("ARCHIVE=" + archive)
	s.pipe("a value for the fixture", 0, "secret", "set", "TOKEN")
	s.run(0, "token", "create", "reader", "--scope", "read")
	s.apply("kept", keptRoutine)
	s.run(0, "set", "kept", "verbose=true")
	for _, state := range []string{"succeeded", "failed", "waiting"} {
		id := s.trigger("kept", "--input", "who="+state)
		s.run(4, "continue", id, "--no-wait", "--name", "fixture")
		switch ask := string(s.awaitAsk().ID); state {
		case "succeeded":
			s.run(0, "approve", ask)
			s.run(0, "continue", id, "--name", "fixture")
		case "failed":
			s.run(0, "deny", ask)
		}
	}
	s.trigger("kept", "--input", "who=queued")
	s.sh(`tar -C "$REMIT_DATA" -czf "$ARCHIVE" --owner 0 --group 0 remit.db key machine scratch`)
}

// Each archive is a data folder that was made by the version of its format,
// and is never changed. Its one routine has four jobs, each with its state as its input.
func TestEveryFormatOpensWhole(t *testing.T) {
	t.Parallel()
	archives, err := filepath.Glob("testdata/format-*.tar.gz")
	if err != nil || len(archives) == 0 {
		t.Fatal("no archives", err)
	}
	for _, archive := range archives {
		s := newSite(t)
		archive, err = filepath.Abs(archive)
		must(t, err)
		s.with("ARCHIVE=" + archive).sh(`mkdir "$REMIT_DATA" && tar -C "$REMIT_DATA" -xzf "$ARCHIVE"`)
		jobs := map[jobctx.State]string{}
		for _, job := range s.jobs() {
			if jobs[job.State] = string(job.ID); job.Plan.Inputs["who"] != string(job.State) || len(job.Approval.Rules) != 2 {
				t.Errorf("%s: %+v", archive, job)
			}
		}
		s.run(0, "logs", jobs[jobctx.Succeeded]).says("| succeeded", "approved by")
		s.run(0, "routines").says("@yearly", "verbose=true")
		s.run(0, "token", "list").says("reader")

		retried := string(query[jobctx.Job](s, "retry", jobs[jobctx.Failed])[0].ID)
		for _, job := range [][2]string{{jobs[jobctx.Waiting], "waiting"}, {jobs[jobctx.Queued], "queued"}, {retried, "failed"}, {s.trigger("kept"), "nobody"}} {
			s.run(4, "continue", job[0], "--no-wait")
			s.run(0, "approve", string(s.awaitAsk().ID))
			s.run(0, "continue", job[0], "--no-wait")
			if log := s.events(job[0], jobctx.CallEnd)[1].Output; log != job[1]+"\n" {
				t.Errorf("%s: the first step of the %s job left %q", archive, job[1], log)
			}
		}
	}
}
