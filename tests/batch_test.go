package tests

import (
	"reflect"
	"testing"

	"github.com/remit-run/remit/jobctx"
)

func TestABatchPrintsEachJobAsItIsStored(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", "inputs: {who: all, api_token: ''}\napproval: {tools: [read_file]}\nsteps: [{tool: time}]")
	s.write("batch.jsonl", `{"who": "a"}`+"\n{}\n"+`{"api_token": "tok-4f9a17c2e8b35d60"}`+"\n")
	printed := query[jobctx.Job](s, "trigger", "r", "--batch", "batch.jsonl")
	if len(printed) != 3 {
		t.Fatalf("it printed %d jobs", len(printed))
	}
	for _, job := range printed {
		stored := s.job(string(job.ID))
		if !reflect.DeepEqual(job.Plan, stored.Plan) || !reflect.DeepEqual(job.Approval, stored.Approval) {
			t.Errorf("it printed\n%+v\nand stored\n%+v", job, stored)
		}
	}
}
