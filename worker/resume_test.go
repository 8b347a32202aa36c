package worker_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/remit-run/remit/internal/testkit/property"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/worker"
)

// randomWork draws steps that may fail, depend on earlier ones and use their output.
func randomWork(t *rapid.T) (work jobctx.Work) {
	for i := range rapid.IntRange(2, 5).Draw(t, "steps") {
		id := fmt.Sprint("s", i)
		p := noteParams{Text: id, Fail: rapid.Bool().Draw(t, "fails"), Pause: rapid.Bool().Draw(t, "pauses")}
		var when jobctx.Condition
		if i > 0 {
			earlier := fmt.Sprint("s", rapid.IntRange(0, i-1).Draw(t, "earlier"))
			p.Text += " ${{ steps." + earlier + ".output }}"
			if state := property.OneOf(t, "if", "", jobctx.Succeeded, jobctx.Failed, jobctx.Skipped); state != "" {
				when = jobctx.Condition{Step: earlier, State: state}
			}
		}
		step := noting(p)
		step.ID, step.If, step.MayFail = id, when, rapid.Bool().Draw(t, "may fail")
		work.Steps = append(work.Steps, step)
	}
	return work
}

// story runs a job, and returns its calls' effects, its journal and its end, and apart from those how often it stopped.
func (r *rig) story(work jobctx.Work) (lines []string, suspensions int) {
	job := r.ended(r.submit(work))
	events, err := r.store.Journal(r.t.Context(), job.ID)
	r.must(err)
	for _, e := range events {
		if e.Type == jobctx.JobRequeued {
			suspensions++
		}
		if e.Call != "" {
			lines = append(lines, fmt.Sprintln(e.Type, e.Call, e.Attempt, e.OK, e.Output, e.Error))
		}
	}
	return slices.Concat(r.noted(), lines, []string{fmt.Sprintln(job.State, job.Reason, job.Detail)}), suspensions
}

func TestAResumedJobEqualsAnUninterruptedOne(t *testing.T) {
	r := newRig(t)
	w, _ := r.start(worker.Options{})
	resumed := 0
	property.Check(t, func(t *rapid.T) {
		work := randomWork(t)
		r.reset(nil)
		want, _ := r.story(work)
		r.reset(func(_ context.Context, p noteParams) error {
			if !p.Pause {
				return nil
			}
			return w.SetPolicy(r.policy(rand.Text())) // the worker hands the job back after this call
		})
		got, suspensions := r.story(work)
		resumed += suspensions
		if !slices.Equal(got, want) {
			t.Fatalf("resumed %d times:\ngot  %q\nwant %q", suspensions, got, want)
		}
	})
	if resumed == 0 {
		t.Error("no job was resumed, so the cases show nothing")
	}
}
