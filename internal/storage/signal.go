package storage

import (
	"sync"
)

// Changed returns a channel that closes at this Store's next write. Other
// processes' writes do not close it, so a reader polls as well.
func (s *Store) Changed() <-chan struct{} { return s.changed.wait() }

// Dispatchable returns the channel that wakes a dispatcher. This Store sends on it when it makes way for a job.
func (s *Store) Dispatchable() chan struct{} { return s.dispatchable }

// A signal wakes all who wait for it.
type signal struct {
	mu sync.Mutex
	ch chan struct{}
}

func (s *signal) wait() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}
