package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
)

// readyTimeout is how long the database and Redis get to answer a probe.
const readyTimeout = 2 * time.Second

// Workers returns the live workers, and the silent ones that were lately alive or that jobs wait for.
func (s *Service) Workers(ctx context.Context, by Caller) ([]resource.Worker, error) {
	workers, err := perform(ctx, s, request{by, ReadWorkers, ""}, s.store.WorkersAndTies)
	for i := 0; by.limited() && i < len(workers); i++ {
		workers[i].TiedJob = "" // it may be another team's
	}
	return workers, err
}

// DatabaseAway reports whether the database does not answer, so that a request that failed is worth making again.
func (s *Service) DatabaseAway(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	return s.store.Ping(ctx) != nil
}

// Ready returns an error, fit for anyone to see, unless the database and Redis answer and take writes.
func (s *Service) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	switch {
	case s.store.Ping(ctx) != nil:
		return errors.New("the database does not answer")
	case s.writable.check(ctx, s.store) != nil:
		return errors.New("the database takes no writes")
	case s.scheduler.Ping(ctx) != nil:
		return errors.New("Redis does not answer, or takes no writes") //nolint:staticcheck // it is a name
	}
	return nil
}

// A writeProbe finds out whether the database takes writes. Anyone may ask, so it writes at most once a second.
type writeProbe struct {
	mu  sync.Mutex
	at  time.Time
	err error
}

func (p *writeProbe) check(ctx context.Context, st *storage.Store) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.at) >= time.Second {
		// A caller that hangs up must not make the next one see a failure.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readyTimeout)
		defer cancel()
		p.err = st.ProbeWrite(ctx)
		p.at = time.Now()
	}
	return p.err
}

// Diagnose says whether storage works, and whether the service's key opens the stored secrets.
func (s *Service) Diagnose(ctx context.Context, by Caller) ([]resource.Finding, error) {
	return perform(ctx, s, request{by, Diagnose, ""}, func(ctx context.Context) ([]resource.Finding, error) {
		return []resource.Finding{s.storageFinding(ctx), s.keyFinding(ctx)}, nil
	})
}

func (s *Service) storageFinding(ctx context.Context) resource.Finding {
	if err := cmp.Or(s.scheduler.Ping(ctx), s.store.ProbeWrite(ctx)); err != nil {
		return resource.Finding{Name: "storage", Detail: err.Error(), Remedy: "check --data, --db and --redis"}
	}
	detail := "the database and Redis answer and take writes; the data folder is " + s.store.Location().Data
	return resource.Finding{Name: "storage", OK: true, Detail: detail}
}

func (s *Service) keyFinding(ctx context.Context) resource.Finding {
	unopened, stored, err := s.store.UnopenedSecrets(ctx)
	secrets := plain.Count(stored, "stored secret")
	switch {
	case err != nil:
		return resource.Finding{Name: "key", Detail: err.Error(), Remedy: "check --db"}
	case len(unopened) > 0:
		return resource.Finding{
			Name: "key",
			Detail: fmt.Sprintf("the key does not open %d of %s: %.500s",
				len(unopened), secrets, strings.Join(unopened, ", ")),
			Remedy: "give every process the same REMIT_KEY, or the data folder's file `key`; " +
				"if that key is lost, set those secrets again",
		}
	}
	return resource.Finding{Name: "key", OK: true, Detail: "it opens " + secrets}
}

// Metrics are the figures of one scrape.
type Metrics struct {
	// Jobs are those that are live, or that ended within the last hour.
	Jobs     []resource.Tally
	Workers  []resource.Worker
	Outboxes []storage.Outbox
	Routines []resource.Routine
}

// Totals returns the figures that anyone may see, which name no routine.
func (s *Service) Totals(ctx context.Context) (m Metrics, err error) {
	if m.Jobs, err = s.store.Tallies(ctx, s.Now().Add(-time.Hour)); err != nil {
		return m, err
	}
	if m.Workers, err = s.store.Workers(ctx); err != nil {
		return m, err
	}
	m.Outboxes, err = s.store.Outboxes(ctx)
	return m, err
}

// Metrics returns the totals, and the figures of each routine.
func (s *Service) Metrics(ctx context.Context, by Caller) (Metrics, error) {
	return perform(ctx, s, request{by, ReadMetrics, ""}, func(ctx context.Context) (Metrics, error) {
		m, err := s.Totals(ctx)
		if err == nil {
			m.Routines, err = s.store.Routines(ctx)
		}
		m.Jobs, m.Routines = visible(by, m.Jobs, tallyRoutine), visible(by, m.Routines, routineName)
		if by.limited() {
			m.Outboxes = nil // they hold every routine's notices
		}
		return m, err
	})
}
