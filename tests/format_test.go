package tests

import (
	"path/filepath"
	"testing"

	"github.com/remit-run/remit/jobctx"
)

// Each archive is the data folder of a released format, made by that release
// and never changed. Its one routine has four jobs, each with its state as its input.
func TestEveryReleasedFormatOpensWhole(t *testing.T) {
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

		// The last step passes only with the secret, the masked input and the first step's masked output.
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
