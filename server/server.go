// Package server is what `remit serve` offers over HTTP: the API, the pages, webhooks,
// a Slack app and metrics. It also sends notifications.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/net/netutil"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/server/internal/api"
	"github.com/remit-run/remit/server/internal/desk"
	"github.com/remit-run/remit/server/internal/hooks"
	"github.com/remit-run/remit/server/internal/notify"
	"github.com/remit-run/remit/server/internal/pages"
	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/slackapp"
	"github.com/remit-run/remit/store"
)

const (
	// maxConnections leaves descriptors for the jobs that share the process.
	maxConnections = 1024
	maxHeader      = 64 << 10
	readyTimeout   = 2 * time.Second
	stopGrace      = 3 * time.Second
	// linkLife is short, because a link may end up in a log.
	linkLife = 15 * time.Minute
)

// Options configure a server.
type Options struct {
	Settings config.Server
	// Listener is closed by Run. With none, the server only sends notifications.
	Listener net.Listener
	// Tools are those that routines may name. Nil checks none.
	Tools []config.ToolInfo
	// Secrets stand in for stored ones of the same name, in checking webhooks.
	Secrets map[string]string
	// Log is nil for slog's default.
	Log *slog.Logger
}

// A Server is run once.
type Server struct {
	desk    desk.Desk
	opts    Options
	public  *url.URL // empty if the server has neither a listener nor a public URL
	tls     *tls.Config
	slack   *slackapp.App
	outbox  notify.Outbox
	metrics *metrics
}

// New checks the settings, and registers the notification targets, so that they miss no later notice.
// A fault in the settings is a *config.Error.
func New(ctx context.Context, st *store.Store, sched *scheduler.Scheduler, opts Options) (_ *Server, err error) {
	s := &Server{desk: desk.Desk{Scheduler: sched, Store: (*storage.Store)(st), Log: cmp.Or(opts.Log, slog.Default())}, opts: opts}
	settings := opts.Settings
	if s.public, err = url.Parse(cmp.Or(settings.PublicURL, localURL(opts.Listener, settings.TLS != nil))); err != nil {
		return nil, &config.Error{File: settings.File, Key: "public_url", Message: err.Error()}
	}
	if settings.TLS != nil {
		cert := &certificate{files: *settings.TLS, log: s.desk.Log}
		if err := cert.load(); err != nil {
			return nil, &config.Error{File: settings.File, Key: "tls", Message: err.Error()}
		}
		s.tls = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: cert.get}
	}
	s.metrics = newMetrics(s.desk)
	s.outbox = notify.Outbox{Store: s.desk.Store, Log: s.desk.Log, Tried: s.metrics.tried}
	for name, target := range settings.Targets {
		send, err := notify.Service(target.URL)
		if err != nil {
			return nil, &config.Error{File: settings.File, Key: "targets." + name, Message: err.Error()}
		}
		s.outbox.Targets = append(s.outbox.Targets, notify.Target{Target: storage.Target{Name: name, OptIn: target.OptIn}, Send: send})
	}
	if settings.Slack != nil {
		s.slack = slackapp.New(s.desk, *settings.Slack)
		s.outbox.Targets = append(s.outbox.Targets, notify.Target{Target: storage.Target{Name: config.SlackTarget, OptIn: settings.Slack.OptIn}, Send: s.slack.Send})
	}
	if err := s.outbox.Offer(ctx); err != nil {
		return nil, fmt.Errorf("register the notification targets: %w", err)
	}
	return s, nil
}

func localURL(l net.Listener, secure bool) string {
	if l == nil {
		return ""
	}
	address := url.URL{Scheme: "http", Host: l.Addr().String()}
	if secure {
		address.Scheme = "https"
	}
	if tcp, ok := l.Addr().(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		address.Host = "localhost:" + strconv.Itoa(tcp.Port)
	}
	return address.String()
}

// URL returns where people reach the server: its public URL, or else its listener's. With neither it is empty.
func (s *Server) URL() string { return s.public.String() }

// A Link signs one browser in, once.
type Link struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// NewLink returns a link to the server at a URL, for a session with a name and scopes.
func NewLink(ctx context.Context, st *storage.Store, at, name string, scopes []storage.Scope) (Link, error) {
	pass := storage.Pass{Name: name, Scopes: scopes, ExpiresAt: st.Now().Add(linkLife)}
	code, err := st.IssuePass(ctx, storage.LinkPass, &pass)
	if err != nil {
		return Link{}, err
	}
	return Link{strings.TrimRight(at, "/") + "/login?code=" + code, pass.ExpiresAt}, nil
}

// Run serves and notifies until ctx ends. Requests under way then get a moment to finish.
func (s *Server) Run(ctx context.Context) error {
	var notifying sync.WaitGroup
	defer notifying.Wait()
	if s.opts.Listener == nil {
		s.outbox.Run(ctx, s.URL())
		<-ctx.Done()
		return nil
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	notifying.Go(func() { s.outbox.Run(ctx, s.URL()) })
	web := &http.Server{
		Handler: s.handler(ctx.Done()), TLSConfig: s.tls, MaxHeaderBytes: maxHeader,
		ReadHeaderTimeout: reply.Usual.Time, ReadTimeout: 2 * reply.Usual.Time, WriteTimeout: 2 * reply.Batch.Time, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(s.desk.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() {
		if l := netutil.LimitListener(s.opts.Listener, maxConnections); s.tls != nil {
			failed <- web.ServeTLS(l, "", "")
		} else {
			failed <- web.Serve(l)
		}
	}()
	select {
	case err := <-failed:
		return errors.Join(fmt.Errorf("serve HTTP: %w", err), web.Close())
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	if web.Shutdown(grace) != nil {
		_ = web.Close() // it can only report the listener, which is closed already
	}
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve HTTP: %w", err)
	}
	return nil
}

// contentPolicy lets a page load only the server's own style and script, and be framed by nobody.
const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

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
		query, err := url.QueryUnescape(r.URL.RawQuery)
		switch address := r.URL.Path + query; {
		case err != nil || !utf8.ValidString(address) || strings.ContainsRune(address, 0):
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

type health struct {
	Status string `json:"status"`
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	switch {
	case s.desk.Store.Ping(ctx) != nil:
		reply.Refuse(http.StatusServiceUnavailable, "the database does not answer").Write(w, r)
	case s.desk.Ping(ctx) != nil:
		reply.Refuse(http.StatusServiceUnavailable, "Redis does not answer").Write(w, r)
	default:
		reply.JSON(w, health{"ok"})
	}
}
