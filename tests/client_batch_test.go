package tests

import (
	"errors"
	"strings"
	"testing"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/jobctx"
)

func TestAClientGetsABatchWholeOrInBrief(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("zones", "inputs: {zone: UTC}\nsteps: [{tool: time, with: {zone: '${{ inputs.zone }}'}}]")
	api, err := client.New(s.front().url, strings.TrimPrefix(s.bearer("read,write"), "Authorization: Bearer "))
	must(t, err)
	zones := []string{"Europe/Berlin", "Nowhere", "UTC"}
	states := []jobctx.State{jobctx.Succeeded, jobctx.Failed, jobctx.Succeeded}

	for _, api.Brief = range []bool{false, true} {
		queued, err := api.TriggerBatch(t.Context(), "zones", []jobctx.Vars{{"zone": zones[0]}, {"zone": zones[1]}, nil})
		must(t, err)
		ended, err := api.Wait(t.Context(), queued...)
		must(t, err)
		if len(ended) != len(zones) {
			t.Fatalf("brief=%v: %d jobs ended", api.Brief, len(ended))
		}
		for _, stray := range [][]jobctx.Job{{queued[2], queued[0]}, {{ID: "nonesuch"}, queued[0]}} {
			if got, err := api.Wait(t.Context(), stray...); !errors.Is(err, client.ErrInvalid) {
				t.Errorf("brief=%v: waiting for what is no batch gave %+v, %v", api.Brief, got, err)
			}
		}
		for i, job := range ended {
			stored := s.job(string(queued[i].ID))
			if job.ID != stored.ID || job.Routine != "zones" || job.State != states[i] ||
				job.Reason != stored.Reason || job.Detail != stored.Detail {
				t.Errorf("brief=%v: job %d is %+v, and is stored as %+v", api.Brief, i, job, stored)
			}
			whole := job.Plan.Inputs["zone"] == zones[i] && len(job.Plan.Steps) == 1 && job.EndedAt.Equal(stored.EndedAt)
			if whole == api.Brief {
				t.Errorf("brief=%v: job %d is %+v", api.Brief, i, job)
			}
		}
	}
}
