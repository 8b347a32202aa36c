package storage

import (
	"strings"

	"github.com/remit-run/remit/internal/resource"
)

// A Lane is a list of queued jobs that the same workers may take. A job's row
// names its lane, so moving an envelope within Redis changes nothing.
type Lane string

// A Dispatch is an envelope that is due in a lane.
type Dispatch struct {
	Lane     Lane
	Envelope []byte
}

// A Carrier reports whether the caller will itself dispatch to a lane. Other
// jobs are left for a reconciler. A nil Carrier dispatches nothing.
type Carrier func(Lane) bool

func (c Carrier) stateIn(lane Lane) dispatchState {
	if c != nil && c(lane) {
		return dispatched
	}
	return pending
}

func laneName(parts ...string) Lane { return Lane(strings.Join(parts, "/")) }

// laneFor returns the row's lane. Scheduled and resumed jobs go first, so that no backlog starves them.
func (r *jobRow) laneFor(first bool) Lane {
	switch {
	case r.Holder != "":
		return laneName("held", string(r.Holder))
	case r.Node != "":
		return laneName(r.Queue, "node", r.Node)
	case r.Machine != "":
		return laneName(r.Queue, "machine", r.Machine)
	case first:
		return laneName(r.Queue, "first")
	}
	return laneName(r.Queue, "rest")
}

// LanesOf returns the lanes that a worker takes jobs from, most urgent first.
func LanesOf(w resource.Worker) []Lane {
	if w.Foreground {
		return []Lane{laneName("held", string(w.ID))}
	}
	var lanes []Lane
	for _, kind := range [][]string{{"machine", w.Machine}, {"first"}, {"node", w.Name}, {"rest"}} {
		for _, queue := range w.Queues {
			lanes = append(lanes, laneName(append([]string{queue}, kind...)...))
		}
	}
	return lanes
}
