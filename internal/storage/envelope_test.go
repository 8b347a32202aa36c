package storage_test

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/remit-run/remit/internal/testkit/property"
	"github.com/remit-run/remit/jobctx"
)

func TestAContextSurvivesTheEnvelope(t *testing.T) {
	both(t, func(r *rig) {
		r.must(r.SetSecret(r.ctx, "TOKEN", "a-secret-value"))
		property.Check(r.t, func(t *rapid.T) {
			contexts := func(job jobctx.Job) []*jobctx.Context {
				return []*jobctx.Context{job.Approval, job.Plan.Limit, job.Plan.Policy, job.Plan.Steps[0].Limit}
			}
			d, now := draft(), r.Now()
			d.Job.Approval = property.Context(t, now)
			d.Job.Plan.Limit = property.Context(t, now)
			d.Job.Plan.Policy = property.Context(t, now)
			d.Job.Plan.Steps[0].Limit = property.Context(t, now)
			// An input that holds a secret makes the steps travel sealed.
			d.Job.Plan.Inputs = jobctx.Vars{"routine": property.OneOf(t, "input", "plain", "a-secret-value")}
			r.submit(d)
			lease, claimed := r.claim()
			r.must(lease.End(r.ctx, jobctx.Succeeded, "", ""))
			for i, want := range contexts(d.Job) {
				if got := contexts(claimed.Job)[i]; !reflect.DeepEqual(got, want) {
					t.Fatalf("context %d:\ngot  %#v\nwant %#v", i, got, want)
				}
			}
		})
	})
}
