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
	"github.com/remit-run/remit/server/internal/desk"
	"github.com/remit-run/remit/server/internal/notify"
	"github.com/remit-run/remit/server/internal/reply"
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
	// Log is nil for slog's default.
	Log *slog.Logger
}

// A Server answers HTTP requests and sends notifications. It is run once.
type Server struct {
	desk     desk.Desk
	opts     Options
	public   *url.URL // empty if the server has neither a listener nor a public URL
	tls      *tls.Config
	slack    *slackapp.App
	outbox   notify.Outbox
	metrics  *metrics
	writable writeProbe
}

// New checks the settings, and registers the notification targets, so that they miss no later notice.
// A fault in the settings is a *config.Error.
func New(ctx context.Context, st *store.Store, sched *scheduler.Scheduler, opts Options) (*Server, error) {
	s := &Server{desk: desk.Desk{Scheduler: sched, Store: (*storage.Store)(st), Log: cmp.Or(opts.Log, slog.Default())}, opts: opts}
	settings := opts.Settings
	public, err := url.Parse(cmp.Or(settings.PublicURL, localURL(opts.Listener, settings.TLS != nil)))
	if err != nil {
		return nil, &config.Error{File: settings.File, Key: "public_url", Message: err.Error()}
	}
	s.public = public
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

// Run serves and notifies until ctx ends. Requests under way then get a moment to finish.
func (s *Server) Run(ctx context.Context) error {
	if s.opts.Listener == nil {
		s.outbox.Run(ctx, s.URL())
		<-ctx.Done()
		return nil
	}
	var notifying sync.WaitGroup
	defer notifying.Wait()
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
