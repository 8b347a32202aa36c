package service

import (
	"cmp"
	"fmt"

	"golang.org/x/time/rate"
)

const (
	// defaultRate is far above what people and pipelines need. A batch is one request.
	defaultRate = 100
	// burstSeconds is how many seconds' worth of requests a caller may make at once.
	burstSeconds = 10
	// maxRates is how many callers' buckets are kept before the oldest is dropped.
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

// Admit counts one request of a caller's, and refuses it with a *TooFastError if that is over the limit.
func (s *Service) Admit(by Caller) error {
	name, limit := by.Author(), cmp.Or(s.RateLimit, defaultRate)
	bucket := rate.NewLimiter(rate.Limit(limit), limit*burstSeconds)
	if earlier, known, _ := s.rates.PeekOrAdd(name, bucket); known {
		bucket = earlier
	}
	if !bucket.Allow() {
		return &TooFastError{name, limit}
	}
	return nil
}
