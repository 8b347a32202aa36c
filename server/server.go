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
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/server/internal/api"
	"github.com/remit-run/remit/server/internal/folder"
	"github.com/remit-run/remit/server/internal/notify"
	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/service"
	"github.com/remit-run/remit/server/internal/slackapp"
	"github.com/remit-run/remit/store"
	"github.com/remit-run/remit/tools"
)

const (
	// maxConnections leaves descriptors for the jobs that share the process.
	maxConnections = 1024
	maxHeader      = 64 << 10
	// stopGrace is how long requests under way get at shutdown.
	stopGrace = 3 * time.Second
)

// Options configure a server.
type Options struct {
	// Settings are the public URL, TLS, notification targets and Slack. The zero value has none of them.
	Settings config.Server
	// Listener is closed by Run. With none, the server only sends notifications.
	Listener net.Listener
	// Tools are those that routines may name. Nil checks none.
	Tools []tools.Info
	// Secrets stand in for stored ones of the same name, in checking webhooks.
	Secrets map[string]string
	// Policy returns the policy that the routes check and explain decide under. With nil, they refuse.
	Policy func() tools.Policy
	// Routines is the absolute path of a folder whose files the server keeps stored routines in step with.
	// NotRoutines are files there that are the server's own.
	Routines    string
	NotRoutines []string
	// Log is nil for slog's default.
	Log *slog.Logger
}

// A Server answers HTTP requests and sends notifications. It is run once.
type Server struct {
	service *service.Service
	folder  *folder.Folder // nil if it follows none
	opts    Options
	public  *url.URL // empty if the server has neither a listener nor a public URL
	tls     *tls.Config
	slack   *slackapp.App
	outbox  notify.Outbox
	metrics *metrics
	first   bool
}

// New checks the settings, and registers the notification targets, so that they miss no later notice.
// A fault in the settings is a *config.Error.
func New(ctx context.Context, st *store.Store, sched *scheduler.Scheduler, opts Options) (*Server, error) {
	s := &Server{service: newService(st, sched, opts), opts: opts}
	db := (*storage.Store)(st)
	settings := opts.Settings
	public, err := url.Parse(cmp.Or(settings.PublicURL, localURL(opts.Listener, settings.TLS != nil)))
	if err != nil {
		return nil, &config.Error{File: settings.File, Key: "public_url", Message: err.Error()}
	}
	s.public = public
	if settings.TLS != nil {
		cert := &certificate{files: *settings.TLS, log: s.service.Log}
		if err := cert.load(); err != nil {
			return nil, &config.Error{File: settings.File, Key: "tls", Message: err.Error()}
		}
		s.tls = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: cert.get}
	}
	s.metrics = newMetrics(s.service)
	s.outbox = notify.Outbox{Store: db, Log: s.service.Log, Tried: s.metrics.tried}
	for name, target := range settings.Targets {
		send, err := notify.Service(target.URL)
		if err != nil {
			return nil, &config.Error{File: settings.File, Key: "targets." + name, Message: err.Error()}
		}
		s.outbox.Targets = append(s.outbox.Targets, notify.Target{
			Target: storage.Target{Name: name, OptIn: target.OptIn}, Send: send,
		})
	}
	if settings.Slack != nil {
		s.slack = slackapp.New(s.service, *settings.Slack)
		s.outbox.Targets = append(s.outbox.Targets, notify.Target{
			Target: storage.Target{Name: config.SlackTarget, OptIn: settings.Slack.OptIn}, Send: s.slack.Send,
		})
	}
	if err := s.outbox.Offer(ctx); err != nil {
		return nil, fmt.Errorf("register the notification targets: %w", err)
	}
	if opts.Routines != "" {
		s.folder, err = folder.Load(ctx, db, s.service.Log, opts.Routines, opts.Tools, opts.NotRoutines)
	}
	if err == nil && opts.Listener != nil {
		s.first, err = noteAddress(ctx, db, s.URL())
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func newService(st *store.Store, sched *scheduler.Scheduler, opts Options) *service.Service {
	return service.New((*storage.Store)(st), sched, service.Options{
		Policy: opts.Policy, Secrets: opts.Secrets, RateLimit: opts.Settings.RateLimit,
		Log: cmp.Or(opts.Log, slog.Default()),
	})
}

// Local returns the API for client.InProcess, which needs no listener and no token.
// Every request is made by the named user, who may do anything. Of the options, it uses Policy and Log.
func Local(ctx context.Context, st *store.Store, sched *scheduler.Scheduler, user string, opts Options) http.Handler {
	svc := newService(st, sched, opts)
	svc.ExpireAsks(ctx)
	return api.Local(svc, service.Local(user))
}

// noteAddress records a server's URL for sign-in links, and reports whether it is the database's first.
func noteAddress(ctx context.Context, st *storage.Store, url string) (first bool, _ error) {
	earlier, err := st.Address(ctx)
	if err != nil {
		return false, err
	}
	return earlier == "", st.NoteAddress(ctx, url)
}

// First reports whether no server has listened on this database before, so that nobody can be signed in yet.
func (s *Server) First() bool { return s.first }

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

// Run serves and notifies until ctx ends. Requests under way then get a moment to finish.
func (s *Server) Run(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	background.Go(func() { s.outbox.Run(ctx, s.URL()) })
	if s.folder != nil {
		background.Go(func() { s.folder.Follow(ctx) })
	}
	if s.opts.Listener == nil {
		<-ctx.Done()
		return nil
	}
	web := &http.Server{
		Handler: s.handler(ctx), TLSConfig: s.tls, MaxHeaderBytes: maxHeader,
		ReadHeaderTimeout: reply.Usual.Time, ReadTimeout: 2 * reply.Usual.Time, WriteTimeout: 2 * reply.Batch.Time,
		IdleTimeout: time.Minute,
		ErrorLog:    slog.NewLogLogger(s.service.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() {
		l := netutil.LimitListener(s.opts.Listener, maxConnections)
		if s.tls != nil {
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
