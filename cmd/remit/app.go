package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/server"
	"github.com/remit-run/remit/store"
	"github.com/remit-run/remit/tools"
)

// An app holds what all commands share: the global flags, the streams, and the store once it is open.
type app struct {
	data, db, redis string
	server          string // empty for a local installation
	json            bool
	started         bool // the command line has been accepted
	serving         bool // the command is serve or worker

	out, err *view.Printer
	level    slog.LevelVar
	log      *slog.Logger

	schedule  scheduler.Options
	scheduler *scheduler.Scheduler
	store     *store.Store
	client    *client.Client
	policy    atomic.Pointer[tools.Policy] // the one that checks are decided under
}

func newApp() *app {
	a := &app{out: view.New(os.Stdout), err: view.New(os.Stderr)}
	a.level.Set(slog.LevelWarn)
	a.log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: &a.level}))
	slog.SetDefault(a.log)
	return a
}

// flags leaves the variables out of the defaults, which help would print with their passwords.
func (a *app) flags(root *cobra.Command) {
	f := root.PersistentFlags()
	f.StringVar(&a.data, "data", "",
		"this machine's data `DIR` (default $REMIT_DATA, or remit in the user's state folder)")
	f.StringVar(&a.db, "db", "",
		"a postgres:// `URL` or a SQLite file (default $REMIT_DB, or SQLite in the data folder)")
	f.StringVar(&a.redis, "redis", "", "a redis:// or rediss:// `URL` (default $REMIT_REDIS, or an embedded Redis)")
	f.StringVar(&a.server, "server", "",
		"act on the server at this `URL`, with the token in $REMIT_TOKEN (default $REMIT_SERVER)")
	f.BoolVar(&a.json, "json", false, "print one JSON object on each line")
	_ = root.RegisterFlagCompletionFunc("db", completePlaceholder("FILE")) // the flag exists
}

func (a *app) dataDir() (string, error) {
	if dir := cmp.Or(a.data, os.Getenv("REMIT_DATA")); dir != "" {
		return filepath.Abs(dir)
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "remit"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", usagef("there is no home folder to keep data in; name a folder with --data")
	}
	return filepath.Join(home, ".local", "state", "remit"), nil
}

func (a *app) dbURL() string { return cmp.Or(a.db, os.Getenv("REMIT_DB")) }

func (a *app) redisURL() string { return cmp.Or(a.redis, os.Getenv("REMIT_REDIS")) }

// open opens the database and its scheduler, on first use. Only a command that runs jobs needs them itself.
func (a *app) open(ctx context.Context) error {
	if a.store != nil {
		return nil
	}
	dir, err := a.dataDir()
	if err != nil {
		return err
	}
	if err := a.checkEnvironment(); err != nil && !a.serving {
		a.warn(dir, []string{err.Error()})
	}
	st, err := store.Open(ctx, store.Options{Data: dir, URL: a.dbURL(), Key: os.Getenv("REMIT_KEY")})
	if err != nil {
		return err
	}
	a.schedule.Redis, a.schedule.Log = a.redisURL(), a.log
	if a.scheduler, err = scheduler.New(st, a.schedule); err != nil {
		return errors.Join(err, st.Close())
	}
	a.store = st
	return nil
}

// connect gives the app the client that a command reads and changes the installation through.
func (a *app) connect(ctx context.Context) (err error) {
	if a.client != nil {
		return nil
	}
	if a.server != "" {
		a.client, err = client.New(a.server, os.Getenv("REMIT_TOKEN"))
		return err
	}
	if err := a.open(ctx); err != nil {
		return err
	}
	opts := server.Options{Policy: a.currentPolicy, Log: a.log}
	a.client = client.InProcess(server.Local(ctx, a.store, a.scheduler, author(), opts))
	return nil
}

func (a *app) currentPolicy() tools.Policy { return *a.policy.Load() }

// installed reports whether there is a server or a database, so that a command that only looks need not create one.
func (a *app) installed() bool {
	if a.server != "" {
		return true
	}
	dir, err := a.dataDir()
	if err == nil {
		_, err = os.Stat(cmp.Or(a.dbURL(), filepath.Join(dir, "remit.db")))
	}
	return err == nil || strings.Contains(a.dbURL(), ":")
}

func (a *app) close() error {
	if a.store == nil {
		return nil
	}
	return errors.Join(a.scheduler.Close(), a.store.Close())
}

// with makes a command of a function that needs the client.
func (a *app) with(run func(context.Context, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := a.connect(cmd.Context()); err != nil {
			return err
		}
		return run(cmd.Context(), args)
	}
}

// author names who is at the command line, for the record.
func author() string {
	name := "uid " + strconv.Itoa(os.Getuid())
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	if by := os.Getenv("SUDO_USER"); by != "" && by != name {
		name = by + " as " + name
	}
	if host, err := os.Hostname(); err == nil {
		name += "@" + host
	}
	return name
}
