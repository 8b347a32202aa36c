package service

import (
	"cmp"
	"fmt"
	"maps"
	"sync"

	"golang.org/x/time/rate"
)

const (
	// defaultRate is far above what people and pipelines need. A batch is one request.
	defaultRate = 100
	// burstSeconds is how many seconds' worth of requests a caller may make at once.
	burstSeconds = 10
	// maxRates is how many callers' buckets are kept before the full ones are dropped.
	maxRates = 10_000
)

// A TooFastError refuses a request that is over its caller's rate.
type TooFastError struct {
	Caller string
	Rate   int
}

func (e *TooFastError) Error() string {
	return fmt.Sprintf("%s is over its limit of %d requests a second; wait a moment, "+
		"or raise rate_limit in the server's settings", e.Caller, e.Rate)
}

// rates has a bucket for each caller.
type rates struct {
	mu      sync.Mutex
	buckets map[string]*rate.Limiter
}

// Admit counts one request of a caller's, and refuses it with a *TooFastError if that is over the limit.
func (s *Service) Admit(by Caller) error {
	limit := cmp.Or(s.RateLimit, defaultRate)
	r := &s.rates
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.buckets) >= maxRates {
		maps.DeleteFunc(r.buckets, func(_ string, b *rate.Limiter) bool { return b.Tokens() >= float64(b.Burst()) })
	}
	if r.buckets == nil {
		r.buckets = map[string]*rate.Limiter{}
	}
	name := by.Author()
	if r.buckets[name] == nil {
		r.buckets[name] = rate.NewLimiter(rate.Limit(limit), limit*burstSeconds)
	}
	if !r.buckets[name].Allow() {
		return &TooFastError{name, limit}
	}
	return nil
}
