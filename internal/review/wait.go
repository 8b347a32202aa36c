package review

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// WaitsFor says what a queued or waiting job waits for in the ordinary course of things, or returns "".
// It names another routine's job only if sees is true of that routine.
func WaitsFor(ctx context.Context, st *storage.Store, job jobctx.Job, sees func(routine string) bool) (string, error) {
	if job.State != jobctx.Queued && job.State != jobctx.Waiting {
		return "", nil
	}
	w, err := st.WaitOf(ctx, job.ID)
	until := w.Until.Format(time.RFC3339)
	switch {
	case err != nil:
		return "", err
	case w.Children > 0 && w.Stopping:
		return fmt.Sprintf("its children to stop (%d left); `remit jobs --parent %s` lists them",
			w.Children, job.ID), nil
	case w.Children > 0:
		return fmt.Sprintf("its children (%d left); `remit jobs --parent %s` lists them", w.Children, job.ID), nil
	case w.Lock != "" && w.Holder.Job != "" && sees(w.Holder.Routine):
		return fmt.Sprintf("the lock %s, which %s holds", w.Lock, w.Holder), nil
	case w.Lock != "":
		return "the lock " + w.Lock, nil
	case w.Width > 0:
		return fmt.Sprintf("its turn among the children of job %s, whose step has parallel: %d",
			job.Parent, w.Width), nil
	case !w.Until.IsZero() && job.State == jobctx.Waiting:
		return "a time: it waits until " + until, nil
	case !w.Until.IsZero():
		return "the end of a backoff: its next attempt is at " + until, nil
	case job.State == jobctx.Waiting:
		return "", nil
	}
	return fullSlots(ctx, st, job)
}

// fullSlots says so if every worker that could take a job is busy.
func fullSlots(ctx context.Context, st *storage.Store, job jobctx.Job) (string, error) {
	workers, err := st.Workers(ctx)
	workers = slices.DeleteFunc(workers, func(w resource.Worker) bool {
		return !w.Alive || w.Foreground || !slices.Contains(w.Queues, job.Queue) ||
			job.Node != "" && w.Name != job.Node || job.Machine != "" && w.Machine != job.Machine
	})
	slots, running := 0, 0
	for _, w := range workers {
		slots, running = slots+w.Slots, running+w.Running
	}
	if slots == 0 || running < slots {
		return "", err
	}
	return fmt.Sprintf("a free slot: the workers that can take it have all their slots in use (%d); "+
		"raise --slots, or start another worker", slots), err
}
