// This program uses Remit as a library. It defines a tool that calls another
// through its gate, and runs one job with a scheduler and a worker of its own.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/store"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/builtin"
	"github.com/remit-run/remit/worker"
)

type countParams struct {
	Text string `json:"text" jsonschema:"The text whose words are counted."`
}

// countWords may run wc and nothing else, whatever its job and its worker allow.
var countWords = tools.Definition[countParams]{
	Name: "count_words", Description: "Counts words.", Main: "text", Requirement: jobctx.UnlessAutoApproved,
	SubTools: &jobctx.Context{Rules: []jobctx.Rule{{Action: jobctx.Allow, Tool: "shell", Pattern: "wc *"}}},
	Run: func(ctx context.Context, call *tools.Call, p countParams) (string, error) {
		var said []string
		for _, command := range []string{"wc -w", "touch not-allowed"} {
			params, err := json.Marshal(map[string]string{"command": command, "stdin": p.Text})
			if err != nil {
				return "", err
			}
			result, err := call.Gate().Call(ctx, tools.Request{Tool: "shell", Params: params})
			if err != nil {
				return "", err // the job is stopping, perhaps to wait for a person
			}
			said = append(said, command+": "+cmp.Or(string(result.Reason), strings.TrimSpace(result.Output)))
		}
		return strings.Join(said, "; "), nil
	},
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	data, err := os.MkdirTemp("", "remit-example-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(data)) }()
	st, err := store.Open(ctx, store.Options{Data: data})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Close()) }()
	sched, err := scheduler.New(st, scheduler.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sched.Close()) }()

	own, err := tools.New(countWords)
	if err != nil {
		return err
	}
	all := append(builtin.Tools(), own)
	w, err := worker.New(st, worker.Options{Policy: tools.Policy{Approval: tools.OpenContext(all), Tools: all}})
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return sched.Run(ctx) })
	group.Go(func() error { return w.Run(ctx) })
	group.Go(func() error {
		defer stop()
		return runJob(ctx, sched)
	})
	return group.Wait()
}

func runJob(ctx context.Context, sched *scheduler.Scheduler) error {
	job, err := sched.Submit(ctx, jobctx.Routine{
		Name:     "example",
		Approval: &jobctx.Context{Tools: []jobctx.ToolName{"count_words", "shell"}},
		Work: jobctx.Work{
			Steps: []jobctx.Step{{Tool: "count_words", With: json.RawMessage(`{"text": "one two three"}`)}},
		},
	}, scheduler.Request{})
	if err != nil {
		return err
	}
	return sched.Follow(ctx, job.ID, func(e jobctx.Event) error {
		switch e.Type {
		case jobctx.CallDenied:
			fmt.Printf("call %s was denied by the %s layer\n", e.Call, e.Layer)
		case jobctx.CallEnd:
			fmt.Printf("call %s returned %q\n", e.Call, e.Output)
		case jobctx.JobEnd:
			fmt.Println("the job", e.State)
		default:
		}
		return nil
	})
}
