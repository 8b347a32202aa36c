package server

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/service"
)

// scrapeTimeout is how long a scrape waits for the database.
const scrapeTimeout = 5 * time.Second

// metrics has this process's counters. Gauges are read from the database at each scrape, so that
// they cover every worker.
type metrics struct {
	service         *service.Service
	process         *prometheus.Registry
	requests, sends *prometheus.CounterVec
	// turn keeps scrapes, which need no token, to one at a time.
	turn chan struct{}
}

func newMetrics(svc *service.Service) *metrics {
	m := &metrics{service: svc, process: prometheus.NewRegistry(), turn: make(chan struct{}, 1)}
	m.requests = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "remit_http_requests_total", Help: "Requests that this server answered.",
	}, []string{"code", "method"})
	m.sends = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "remit_notifications_total", Help: "Sends that this server tried.",
	}, []string{"target", "result"})
	m.process.MustRegister(m.requests, m.sends, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *metrics) count(next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerCounter(m.requests, next)
}

func (m *metrics) tried(target string, err error) {
	result := "sent"
	if err != nil {
		result = "failed"
	}
	m.sends.WithLabelValues(target, result).Inc()
}

// ServeHTTP gives totals to anyone, and routines' names only to a token with the scope read.
func (m *metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), scrapeTimeout)
	defer cancel()
	read := m.service.Totals
	if r.Header.Get("Authorization") != "" {
		by, err := reply.TokenHolder(m.service, r.WithContext(ctx))
		if err == nil {
			err = m.service.Authorize(ctx, by, service.ReadMetrics, "")
		}
		if err != nil {
			reply.Explain(m.service.Log, err).Write(w, r)
			return
		}
		read = func(ctx context.Context) (service.Metrics, error) { return m.service.Metrics(ctx, by) }
	}
	state := snapshot{prometheus.NewRegistry()}
	figures, err := m.inTurn(ctx, read)
	if err == nil { // no figure is better than a false zero
		state.totals(figures)
		state.routines(figures.Routines)
	}
	state.gauge("remit_database_up", "Whether the database answered this scrape.").WithLabelValues().
		Set(truth(err == nil))
	promhttp.HandlerFor(prometheus.Gatherers{m.process, state}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

func (m *metrics) inTurn(
	ctx context.Context, read func(context.Context) (service.Metrics, error),
) (service.Metrics, error) {
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
		return read(ctx)
	case <-ctx.Done():
		return service.Metrics{}, ctx.Err()
	}
}

// A snapshot is the gauges of one scrape.
type snapshot struct{ *prometheus.Registry }

func (s snapshot) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	g := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	s.MustRegister(g)
	return g
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (s snapshot) totals(m service.Metrics) {
	jobs := s.gauge("remit_jobs", "Jobs that are live, or that ended within the last hour.", "state")
	for _, state := range resource.States {
		jobs.WithLabelValues(string(state))
	}
	for _, t := range m.Jobs {
		jobs.WithLabelValues(string(t.State)).Add(float64(t.Count))
	}
	alive := s.gauge("remit_workers", "Live workers.").WithLabelValues()
	slots := s.gauge("remit_worker_slots", "The slots of live workers.").WithLabelValues()
	for _, w := range m.Workers {
		alive.Add(truth(w.Alive))
		slots.Add(truth(w.Alive) * float64(w.Slots))
	}
	outbox := s.gauge("remit_outbox", "Notifications that have yet to arrive.", "target")
	for _, box := range m.Outboxes {
		outbox.WithLabelValues(box.Target).Set(float64(box.Waiting))
	}
}

func (s snapshot) routines(routines []resource.Routine) {
	failures := s.gauge("remit_routine_failures", "Jobs that failed since the routine's last success.", "routine")
	paused := s.gauge("remit_routine_paused", "Whether the routine is paused or revoked.", "routine")
	last := s.gauge("remit_routine_last_end_timestamp_seconds", "When the routine's last job ended.", "routine")
	success := s.gauge("remit_routine_last_success_timestamp_seconds", "When a job of the routine last succeeded.",
		"routine")
	next := s.gauge("remit_routine_next_slot_timestamp_seconds", "When the routine is next due.", "routine")
	for _, r := range routines {
		failures.WithLabelValues(r.Name).Set(float64(r.Failures))
		paused.WithLabelValues(r.Name).Set(truth(r.Paused != ""))
		if !r.LastAt.IsZero() {
			last.WithLabelValues(r.Name).Set(float64(r.LastAt.Unix()))
		}
		if !r.LastSuccess.IsZero() {
			success.WithLabelValues(r.Name).Set(float64(r.LastSuccess.Unix()))
		}
		if !r.NextSlot.IsZero() {
			next.WithLabelValues(r.Name).Set(float64(r.NextSlot.Unix()))
		}
	}
}
