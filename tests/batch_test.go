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

func TestWaitingForManyJobsPrintsEachAsItEnded(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", "schedule: '0 0 29 2 *'\ntimezone: UTC\napproval: {tools: [shell]}\nsteps: [{shell: 'true'}]")
	s.write("batch.jsonl", "{}\n{}\n")
	s.serve()
	for _, command := range [][]string{
		{"trigger", "r", "--batch", "batch.jsonl", "--wait"},
		{"backfill", "r", "--from", "2020-01-01", "--to", "2024-12-31", "--wait"},
	} {
		printed := query[jobctx.Job](s, command...)
		if len(printed) != 2 {
			t.Fatalf("%s printed %d jobs", command[0], len(printed))
		}
		for _, job := range printed {
			if stored := s.job(string(job.ID)); !reflect.DeepEqual(job, stored) {
				t.Errorf("%s printed\n%+v\nand stored\n%+v", command[0], job, stored)
			}
		}
	}
}
