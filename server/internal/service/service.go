// Package service has every operation on an installation, once. Commands, the API, the pages, webhooks and Slack
// parse their input, call one method here, and render its result. Each method takes a Caller, and goes through perform.
package service

import (
	"log/slog"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/tools"
)

// Options are what a service knows besides its database.
type Options struct {
	// Policy returns the policy that checks are decided under. Nil means that there is none.
	Policy func() tools.Policy
	// Secrets stand in for stored ones of the same name, in checking webhooks.
	Secrets map[string]string
	// RateLimit is how many requests a second one caller may keep up. Zero means 100.
	RateLimit int
	Log       *slog.Logger
}

// A Service is safe for concurrent use.
type Service struct {
	Options
	store     *storage.Store
	scheduler *scheduler.Scheduler
	writable  writeProbe
	rates     *lru.Cache[string, *rate.Limiter] // by caller
	strangers strangers
}

// New returns the service of a store and its scheduler.
func New(st *storage.Store, sched *scheduler.Scheduler, opts Options) *Service {
	s := &Service{Options: opts, store: st, scheduler: sched}
	s.rates, _ = lru.New[string, *rate.Limiter](maxRates) // it fails only for a size below one
	s.strangers.tally = map[Via]strangerTally{}
	return s
}

// Now returns the time on the store's clock.
func (s *Service) Now() time.Time { return s.store.Now() }

// Installation returns the id of the database.
func (s *Service) Installation() string { return s.store.Location().Installation }

// DataFolder returns the path of the data folder.
func (s *Service) DataFolder() string { return s.store.Location().Data }
