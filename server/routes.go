package server

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/server/internal/api"
	"github.com/remit-run/remit/server/internal/hooks"
	"github.com/remit-run/remit/server/internal/pages"
	"github.com/remit-run/remit/server/internal/reply"
)

// readyTimeout is how long the database and Redis get to answer /readyz.
const readyTimeout = 2 * time.Second

// requestTimeout bounds a request that is no stream and no batch.
const requestTimeout = 10 * time.Second

// contentPolicy lets a page load only the server's own style and script, and be framed by nobody.
const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// handler joins all that the server offers. Event streams end when closing closes.
func (s *Server) handler(closing <-chan struct{}) http.Handler {
	base := s.public.Path
	mux := http.NewServeMux()
	mux.Handle(api.Prefix+"/", api.New(s.desk, s.opts.Tools, base, closing))
	mux.Handle("POST /hooks/{name}", hooks.Handler{Desk: s.desk, Secrets: s.opts.Secrets})
	mux.Handle("GET /metrics", s.metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { reply.JSON(w, health{"ok"}) })
	mux.HandleFunc("GET /readyz", s.ready)
	if s.slack != nil {
		s.slack.Routes(mux)
	}
	mux.Handle("/", pages.New(s.desk, s.public))
	stripped := http.StripPrefix(base, mux)
	return s.metrics.count(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if !strings.HasSuffix(r.URL.Path, "/stream") {
			ctx, cancel := context.WithTimeout(r.Context(), timeoutOf(r))
			defer cancel()
			r = r.WithContext(ctx)
		}
		query, err := url.QueryUnescape(r.URL.RawQuery)
		address := r.URL.Path + query
		switch {
		case err != nil || !reply.IsText(address):
			reply.Refuse(http.StatusBadRequest, "the address must be UTF-8 text without NUL, in percent-encoding").Write(w, r)
		case base != "" && r.URL.Path == base:
			http.Redirect(w, r, base+"/", http.StatusFound)
		case strings.HasPrefix(r.URL.Path, base+"/"): // a proxy may pass the public path on, or remove it
			stripped.ServeHTTP(w, r)
		default:
			mux.ServeHTTP(w, r)
		}
	}))
}

// timeoutOf returns how long a request may wait for a database that neither answers nor hangs up.
func timeoutOf(r *http.Request) time.Duration {
	if strings.HasSuffix(r.URL.Path, "/batch") || strings.HasSuffix(r.URL.Path, "/revoke") {
		return 2 * reply.Batch.Time
	}
	return requestTimeout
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

type health struct {
	Status string `json:"status"`
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	switch {
	case s.desk.Store.Ping(ctx) != nil:
		reply.Refuse(http.StatusServiceUnavailable, "the database does not answer").Write(w, r)
	case s.writable.check(ctx, s.desk.Store) != nil:
		reply.Refuse(http.StatusServiceUnavailable, "the database takes no writes").Write(w, r)
	case s.desk.Ping(ctx) != nil:
		reply.Refuse(http.StatusServiceUnavailable, "Redis does not answer, or takes no writes").Write(w, r)
	default:
		reply.JSON(w, health{"ok"})
	}
}
