package review

import (
	"context"
	"fmt"
	"slices"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// Obstacle says what keeps a queued job from starting, or returns "" if nothing does. Ping asks Redis.
func Obstacle(
	ctx context.Context, st *storage.Store, ping func(context.Context) error, job jobctx.Job,
) (string, error) {
	if job.State != jobctx.Queued {
		return "", nil
	}
	if err := ping(ctx); err != nil {
		return "the job is stored, and waits until Redis is back: cannot " + err.Error(), nil
	}
	if why, err := noWorker(ctx, st, job); why != "" || err != nil {
		return why, err
	}
	turn, err := st.Turn(ctx, job.ID)
	switch {
	case turn.Paused:
		return fmt.Sprintf("its routine is paused, and its backlog waits; `remit resume %s` lets it go on",
			job.Routine), nil
	case turn.Behind != "":
		return fmt.Sprintf("it waits its turn after job %s, because its routine's jobs do not overlap",
			turn.Behind), nil
	}
	return "", err
}

// noWorker says why no live worker can take a job, or returns "" if one can.
func noWorker(ctx context.Context, st *storage.Store, job jobctx.Job) (string, error) {
	newer, err := st.NeedsNewer(ctx, job.ID)
	if err != nil {
		return "", err
	}
	if newer {
		return "the job has keys that this Remit does not know, so it is left to a newer worker; upgrade", nil
	}
	workers, err := st.Workers(ctx)
	if err != nil {
		return "", err
	}
	held, err := st.Holder(ctx, job.ID)
	workers = slices.DeleteFunc(workers, func(w resource.Worker) bool {
		return !w.Alive || w.Foreground && w.ID != held
	})
	if err != nil || slices.ContainsFunc(workers, func(w resource.Worker) bool { return w.Foreground }) {
		return "", err
	}
	const none = "no live worker can take this job: "
	noneLeft := func(unfit func(resource.Worker) bool) bool {
		workers = slices.DeleteFunc(workers, unfit)
		return len(workers) == 0
	}
	switch {
	case len(workers) == 0:
		return fmt.Sprintf(none+"none is running; start `remit serve`, or run `remit continue %s`", job.ID), nil
	case noneLeft(func(w resource.Worker) bool { return !slices.Contains(w.Queues, job.Queue) }):
		return fmt.Sprintf(none+"none serves the queue %q; start one with --queues %[1]s", job.Queue), nil
	case noneLeft(func(w resource.Worker) bool { return job.Node != "" && w.Name != job.Node }):
		return fmt.Sprintf(none+"it is pinned to the node %q; start a worker with --name %[1]s and --queues %s",
			job.Node, job.Queue), nil
	case noneLeft(func(w resource.Worker) bool { return job.Machine != "" && w.Machine != job.Machine }):
		return fmt.Sprintf(none+"its files are on the machine of worker %s; start a worker there, with the same --data",
			job.Worker), nil
	}
	return "", nil
}
