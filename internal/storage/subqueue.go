package storage

import (
	"strings"

	"github.com/remit-run/remit/internal/resource"
)

// A Subqueue is the part of a queue that the same workers may take. A job's row names its subqueue,
// in the column lane, so moving an envelope within Redis changes nothing.
type Subqueue = resource.Subqueue

// A Dispatch is an envelope that is due in a subqueue.
type Dispatch struct {
	Subqueue Subqueue
	Envelope []byte
}

// A Carrier reports whether the caller will itself dispatch to a subqueue. Other
// jobs are left for a reconciler. A nil Carrier dispatches nothing.
type Carrier func(Subqueue) bool

func (c Carrier) stateIn(subqueue Subqueue) dispatchState {
	if c != nil && c(subqueue) {
		return dispatched
	}
	return pending
}

func subqueueName(parts ...string) Subqueue { return Subqueue(strings.Join(parts, "/")) }

// subqueueFor returns the row's subqueue. Scheduled and resumed jobs go first, so that no backlog starves them.
func (r *jobRow) subqueueFor(first bool) Subqueue {
	switch {
	case r.Holder != "":
		return subqueueName("held", string(r.Holder))
	case r.Node != "":
		return subqueueName(r.Queue, "node", r.Node)
	case r.Machine != "":
		return subqueueName(r.Queue, "machine", r.Machine)
	case first:
		return subqueueName(r.Queue, "first")
	}
	return subqueueName(r.Queue, "rest")
}

// SubqueuesOf returns the subqueues that a worker takes jobs from, most urgent first.
func SubqueuesOf(w resource.Worker) []Subqueue {
	if w.Foreground {
		return []Subqueue{subqueueName("held", string(w.ID))}
	}
	var subqueues []Subqueue
	for _, kind := range [][]string{{"machine", w.Machine}, {"first"}, {"node", w.Name}, {"rest"}} {
		for _, queue := range w.Queues {
			subqueues = append(subqueues, subqueueName(append([]string{queue}, kind...)...))
		}
	}
	return subqueues
}
