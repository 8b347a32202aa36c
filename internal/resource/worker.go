package resource

import (
	"slices"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// DefaultQueue is the queue of a routine that names none.
const DefaultQueue = "default"

// A Subqueue is the part of a queue that the same workers may take.
type Subqueue string

// A Worker is one running worker, as others see it. One heartbeat renews the leases of all its jobs.
type Worker struct {
	ID      jobctx.WorkerID `json:"id"`
	Name    string          `json:"name"`
	Machine string          `json:"machine"`
	Queues  []string        `json:"queues"`
	Slots   int             `json:"slots"`
	Sandbox string          `json:"sandbox"`
	// Policy is a digest of its policy.
	Policy string `json:"policy"`
	// Protects lists the routines folders that none of its jobs can write to.
	Protects []string `json:"protects,omitzero"`
	// Foreground is set for a worker that takes only the job that it holds.
	Foreground bool      `json:"foreground,omitzero"`
	StartedAt  time.Time `json:"started_at"`

	// Heartbeat, Alive and Running are filled in by Workers.
	Heartbeat time.Time `json:"heartbeat"`
	Alive     bool      `json:"alive"`
	Running   int       `json:"running"`
	// Tied counts the jobs that wait for a silent worker to return, and TiedJob is the oldest of them.
	Tied    int          `json:"tied,omitzero"`
	TiedJob jobctx.JobID `json:"tied_job,omitzero"`
}

// NodesServing returns the names of the live workers that take jobs from a queue.
func NodesServing(workers []Worker, queue string) (names []string) {
	for _, w := range workers {
		if w.Alive && !w.Foreground && slices.Contains(w.Queues, queue) {
			names = append(names, w.Name)
		}
	}
	return names
}
