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

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/store"
)

// An app holds what all commands share: the global flags, the streams, and the store once it is open.
type app struct {
	data, db, redis string
	json            bool
	started         bool // the command line has been accepted
	serving         bool // the command is serve or worker

	out, err *view.Printer
	level    slog.LevelVar
	log      *slog.Logger

	schedule scheduler.Options
	sched    *scheduler.Scheduler
	store    *storage.Store
}

func newApp() *app {
	a := &app{out: view.New(os.Stdout), err: view.New(os.Stderr)}
	a.level.Set(slog.LevelWarn)
	a.log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: &a.level}))
	return a
}

// flags leaves the variables out of the defaults, which help would print with their passwords.
func (a *app) flags(root *cobra.Command) {
	f := root.PersistentFlags()
	f.StringVar(&a.data, "data", "", "this machine's data `DIR` (default $REMIT_DATA, or remit in the user's state folder)")
	f.StringVar(&a.db, "db", "", "a postgres:// `URL` or a SQLite file (default $REMIT_DB, or SQLite in the data folder)")
	f.StringVar(&a.redis, "redis", "", "a redis:// or rediss:// `URL` (default $REMIT_REDIS, or an embedded Redis)")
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

// open returns the scheduler, with its store, opening both on first use.
func (a *app) open(ctx context.Context) (*scheduler.Scheduler, error) {
	if a.sched != nil {
		return a.sched, nil
	}
	dir, err := a.dataDir()
	if err != nil {
		return nil, err
	}
	if err := a.checkEnvironment(); err != nil && !a.serving {
		a.warn(dir, []string{err.Error()})
	}
	st, err := storage.Open(ctx, storage.Options{Data: dir, URL: a.dbURL(), Key: os.Getenv("REMIT_KEY"), Log: a.log})
	if err != nil {
		return nil, err
	}
	a.schedule.Redis, a.schedule.Log = a.redisURL(), a.log
	if a.sched, err = scheduler.New((*store.Store)(st), a.schedule); err != nil {
		return nil, errors.Join(err, st.Close())
	}
	a.store = st
	return a.sched, nil
}

// public returns the open store as the worker and the server take it.
func (a *app) public() *store.Store { return (*store.Store)(a.store) }

// peek returns the store if there is one, and nil rather than create it.
func (a *app) peek(ctx context.Context) (*storage.Store, error) {
	dir, err := a.dataDir()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(cmp.Or(a.dbURL(), filepath.Join(dir, "remit.db"))); err != nil && !strings.Contains(a.dbURL(), ":") {
		return nil, nil
	}
	_, err = a.open(ctx)
	return a.store, err
}

func (a *app) close() error {
	if a.sched == nil {
		return nil
	}
	return errors.Join(a.sched.Close(), a.store.Close())
}

// A body is a command that needs the store.
type body func(ctx context.Context, s *scheduler.Scheduler, args []string) error

func (a *app) with(run body) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := a.open(cmd.Context())
		if err != nil {
			return err
		}
		// With no server running, nothing else would end a job whose ask has run out.
		if err := a.store.ExpireAsks(cmd.Context()); err != nil {
			a.log.Warn("cannot expire asks", "error", err)
		}
		return run(cmd.Context(), s, args)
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
