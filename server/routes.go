package server

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/server/internal/api"
	"github.com/remit-run/remit/server/internal/hooks"
	"github.com/remit-run/remit/server/internal/pages"
	"github.com/remit-run/remit/server/internal/reply"
)

// requestTimeout bounds a request that is no stream and no batch.
const requestTimeout = 10 * time.Second

// contentPolicy lets a page load only the server's own style and script, and be framed by nobody.
const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// handler joins all that the server offers. Requests that wait end with closing.
func (s *Server) handler(closing context.Context) http.Handler {
	base := s.public.Path
	mux := http.NewServeMux()
	mux.Handle(api.Prefix+"/", api.New(closing, s.service, s.opts.Tools, base))
	mux.Handle("POST /hooks/{name}", hooks.Handler{Service: s.service})
	mux.Handle("GET /metrics", s.metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { reply.JSON(w, health{"ok"}) })
	mux.HandleFunc("GET /readyz", s.ready)
	if s.slack != nil {
		s.slack.Routes(mux)
	}
	mux.Handle("/", pages.New(s.service, s.public))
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
			reply.Refuse(http.StatusBadRequest,
				"the address must be UTF-8 text without NUL, in percent-encoding").Write(w, r)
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
	long := []string{"batch", "revoke", "learn", "check", "explain", "replay", "log"}
	if last := path.Base(r.URL.Path); slices.Contains(long, last) || last == "routines" && r.Method == http.MethodPost {
		return 2 * reply.Batch.Time
	}
	return requestTimeout
}

type health struct {
	Status string `json:"status"`
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	if err := s.service.Ready(r.Context()); err != nil {
		reply.Refuse(http.StatusServiceUnavailable, "%v", err).Write(w, r)
		return
	}
	reply.JSON(w, health{"ok"})
}
