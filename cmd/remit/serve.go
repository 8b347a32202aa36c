package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/server"
)

// serverFlags has the flags and settings of what serve offers to the outside.
type serverFlags struct {
	listen string
	// chosen is set if the user named the address.
	chosen   bool
	file     string
	settings config.Server
}

func (a *app) serveCommand() *cobra.Command {
	var w workerFlags
	var f serverFlags
	var routines string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the scheduler, a worker, the API and the pages",
		Long: "Run the scheduler, a worker, the API and the pages. With --slots 0 it runs no jobs itself.\n" +
			"The first start prints a one-time link that signs a browser in; `remit login` prints another.\n" +
			"SIGHUP reloads the policy. " +
			"SIGTERM lets calls under way finish within the grace period and hands their jobs back.",
		Example: "  remit serve --routines ~/routines\n  remit serve --listen :7420 --settings server.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if routines != "" {
				dir, err := filepath.Abs(routines)
				if err != nil || !fspath.IsDir(dir) {
					return usagef("--routines %s is not a folder", routines)
				}
				w.folders = []string{dir}
			}
			f.chosen = cmd.Flags().Changed("listen")
			if w.files, err = f.load(); err != nil {
				return err
			}
			return a.operate(cmd.Context(), &w, func(ctx context.Context) ([]service, error) {
				web, err := a.newServer(ctx, f, w)
				if err != nil {
					return nil, err
				}
				return []service{a.scheduler.Run, web.Run}, nil
			})
		},
	}
	w.flags(cmd, a)
	cmd.Flags().StringVar(&routines, "routines", "", "load the routines in `DIR`, and follow changes to it")
	cmd.Flags().StringVar(&f.listen, "listen", "127.0.0.1:7420",
		"the `ADDRESS` of the API and the pages; port 0 takes a free one")
	cmd.Flags().StringVar(&f.file, "settings", "", "a `FILE` with the public URL, TLS, notification targets and Slack")
	durationFlag(cmd, &a.schedule.Keep, "keep", "30d", "how long finished jobs and their scratch folders are kept")
	return cmd
}

// load checks the address and reads the settings. It returns the files that no job may change.
func (f *serverFlags) load() (files []string, err error) {
	_, port, err := net.SplitHostPort(f.listen)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if err != nil {
		return nil, usagef("--listen %q is not HOST:PORT, such as 127.0.0.1:7420", f.listen)
	}
	if f.file == "" {
		return nil, nil
	}
	f.settings, err = config.LoadServer(f.file)
	files = []string{f.settings.File}
	if f.settings.TLS != nil {
		files = append(files, f.settings.TLS.Cert, f.settings.TLS.Key)
	}
	return files, err
}

func (a *app) newServer(ctx context.Context, f serverFlags, w workerFlags) (_ *server.Server, err error) {
	opts := server.Options{Settings: f.settings, Secrets: environmentSecrets(), Policy: a.currentPolicy, Log: a.log}
	if len(w.folders) > 0 {
		opts.Routines, opts.NotRoutines = w.folders[0], append(slices.Clone(w.files), w.policy)
	}
	opts.Tools = knownTools()
	opts.Listener, err = net.Listen("tcp", f.listen)
	if errors.Is(err, syscall.EADDRINUSE) && !f.chosen {
		a.log.Warn("the default address is taken, so this server has no API or pages; it still schedules, "+
			"runs jobs and notifies. "+
			"Give it another with --listen", "address", f.listen)
		return server.New(ctx, a.store, a.scheduler, opts)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; give another address with --listen", err)
	}
	web, err := server.New(ctx, a.store, a.scheduler, opts)
	if err == nil {
		a.log.Info("listening", "address", opts.Listener.Addr().String(), "url", web.URL())
	}
	if err == nil && web.First() {
		err = a.printLink(ctx, web.URL(), client.Credential{
			Name: loginName(), Scopes: []client.Scope{client.ScopeAdmin},
		})
	}
	if err != nil {
		return nil, errors.Join(err, opts.Listener.Close())
	}
	if tcp, ok := opts.Listener.Addr().(*net.TCPAddr); ok && !tcp.IP.IsLoopback() &&
		!strings.HasPrefix(web.URL(), "https:") {
		a.log.Warn("tokens and sessions will cross the network unencrypted; set tls, or a proxy's https public_url, " +
			"in --settings")
	}
	return web, nil
}
