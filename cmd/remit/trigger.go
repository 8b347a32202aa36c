package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
)

const (
	maxBatchFile = 16 << 20
	// maxBatchError bounds what a refusal quotes of a line.
	maxBatchError = 1000
	// batchChunk is how many jobs go into one transaction, so that a large batch does not hold up other writes.
	batchChunk = 4096
)

func (a *app) triggerCommand() *cobra.Command {
	var inputs []string
	var batch, key string
	var wait bool
	short := "Queue a job of a stored routine, and print it"
	cmd := a.routineCommand("trigger", short, func(ctx context.Context, name string) error {
		values, err := a.pairs("--input", inputs)
		if err != nil {
			return err
		}
		a.client.Brief = !a.json
		jobs := make([]jobctx.Job, 1)
		if batch != "" {
			jobs, err = a.triggerBatch(ctx, name, batch, values)
		} else if jobs[0], err = a.client.Trigger(ctx, name, client.Trigger{Inputs: values, Key: key}); err != nil {
			return err
		}
		if err != nil {
			return errors.Join(err, a.printJobs(jobs...)) // those that were stored will run
		}
		return a.queued(ctx, jobs, wait)
	})
	cmd.Example = "  remit trigger nightly --input branch=dev --wait\n  remit trigger resize --batch images.jsonl"
	inputFlag(cmd, &inputs)
	cmd.Flags().StringVar(&batch, "batch", "", "queue a job for each JSON line of inputs in `FILE` (- for stdin)")
	cmd.Flags().StringVar(&key, "key", "", "an idempotency `KEY`: a second trigger with it prints the first one's job")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for the end, and exit with the job's status")
	cmd.MarkFlagsMutuallyExclusive("batch", "key")
	return cmd
}

// queued prints jobs that have just been stored, at once or when they have ended.
func (a *app) queued(ctx context.Context, jobs []jobctx.Job, wait bool) (err error) {
	if len(jobs) > 0 {
		a.hint(ctx, jobs[0].ID)
	}
	if wait {
		if len(jobs) > 1 && view.Terminal(os.Stderr) {
			a.err.Linef("queued %d jobs; waiting for them to end", len(jobs))
		}
		ended, err := a.client.Wait(ctx, jobs...)
		if err != nil { // whoever took this for a refusal would queue them again
			return errors.Join(a.printJobs(jobs...), fmt.Errorf("queued %s, but cannot wait for the end: %w",
				plain.Count(len(jobs), "job"), err))
		}
		jobs = ended
	}
	err = a.printJobs(jobs...)
	for i := 0; wait && err == nil && i < len(jobs); i++ {
		err = outcome(jobs[i].State, jobs[i].Reason)
	}
	return err
}

// printJobs prints each job on a line that starts with its id.
func (a *app) printJobs(jobs ...jobctx.Job) error {
	buffer := bufio.NewWriter(os.Stdout)
	p := view.New(buffer)
	for _, job := range jobs {
		if a.json {
			view.JSON(p, job)
		} else {
			p.Line(view.S("%s  %s  ", job.ID, job.Routine), view.State(job.State, job.Reason),
				view.Text(strings.TrimRight("  "+job.Detail, " ")))
		}
	}
	return errors.Join(p.Err(), buffer.Flush())
}

// triggerBatch checks every line before it stores any job.
func (a *app) triggerBatch(
	ctx context.Context, name, path string, shared jobctx.Vars,
) (jobs []jobctx.Job, err error) {
	routine, err := a.client.Routine(ctx, name)
	if err != nil && !errors.Is(err, client.ErrForbidden) { // a token that cannot read leaves the inputs to the server
		return nil, err
	}
	data, err := readLimited(path, maxBatchFile, "16 MiB")
	if err != nil {
		return nil, err
	}
	var batch []jobctx.Vars
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(data, []byte("\uFEFF"))) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		inputs, err := batchLine(line, shared)
		if err == nil {
			_, err = routines.NewJob(&routine.Routine, jobctx.Overrides{}, routines.Request{Inputs: inputs})
		}
		if err != nil {
			return nil, usagef("%s:%d: %s; no job was queued", path, number, plain.Cut(err.Error(), maxBatchError))
		}
		batch = append(batch, inputs)
	}
	jobs = make([]jobctx.Job, 0, len(batch))
	for some := range slices.Chunk(batch, batchChunk) {
		stored, err := a.client.TriggerBatch(ctx, name, some)
		if err != nil {
			return jobs, fmt.Errorf("%d of %d jobs were queued: %w", len(jobs), len(batch), err)
		}
		jobs = append(jobs, stored...)
	}
	return jobs, nil
}

// batchLine reads an object of inputs. A value that is not a string is passed on as its JSON.
func batchLine(line []byte, shared jobctx.Vars) (jobctx.Vars, error) {
	var members map[string]json.RawMessage
	if json.Unmarshal(line, &members) != nil || members == nil {
		return nil, errors.New(`the line is not one JSON object of inputs, such as {"branch": "main"}`)
	}
	inputs := maps.Clone(shared)
	for name, raw := range members {
		value := string(raw)
		_ = json.Unmarshal(raw, &value)
		inputs[name] = value
		if value == "null" && raw[0] != '"' {
			inputs[name] = ""
		}
	}
	return inputs, nil
}

// readLimited reads a file, or standard input for "-".
func readLimited(path string, limit int64, named string) ([]byte, error) {
	f := os.Stdin
	if path != "-" {
		var err error
		if f, err = os.Open(path); err != nil {
			return nil, usageError{err}
		}
		defer func() { _ = f.Close() }()
	}
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return nil, usageError{err}
	}
	if int64(len(data)) > limit {
		return nil, usagef("%s is over the limit of %s", f.Name(), named)
	}
	return data, nil
}
