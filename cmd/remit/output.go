package main

import (
	"bufio"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/jobctx"
)

// printedJSON prints a value as JSON if that was asked for, and reports whether it was.
func printedJSON[T any](a *app, value T) bool {
	if a.json {
		view.JSON(a.out, value)
	}
	return a.json
}

// result prints a value as JSON, or else a line for people.
func result[T any](a *app, value T, format string, args ...any) {
	if !printedJSON(a, value) {
		a.out.Linef(format, args...)
	}
}

// list prints values as JSON lines or as a table. With none, people are told so on stderr.
func list[T any](a *app, values []T, none string, heading []string, row func(T) []view.Span) error {
	buffer := bufio.NewWriter(os.Stdout)
	var rows [][]view.Span
	lines := view.New(buffer)
	for _, value := range values {
		if a.json {
			view.JSON(lines, value)
		} else {
			rows = append(rows, row(value))
		}
	}
	if len(rows) > 0 {
		a.out.Table(heading, rows)
	} else if !a.json {
		a.err.Linef("%s", none)
	}
	return errors.Join(lines.Err(), buffer.Flush())
}

// removing makes a command that removes what its argument names. Done is a format for that name.
func (a *app) removing(
	remove func(*client.Client, context.Context, string) error, done string,
) func(*cobra.Command, []string) error {
	return a.with(func(ctx context.Context, args []string) error {
		if err := remove(a.client, ctx, args[0]); err != nil {
			return err
		}
		result(a, removal{Name: args[0]}, done, args[0])
		return nil
	})
}

func (a *app) warn(file string, warnings []string) {
	for _, text := range warnings {
		a.err.Line(view.S("warning: ").In(view.Warn), view.S("%s: %s", file, text))
	}
}

// aside returns where to print what is meant for people alone. With --json, standard output holds nothing but JSON.
func (a *app) aside() *view.Printer {
	if a.json {
		return a.err
	}
	return a.out
}

func (a *app) printError(err error) { a.err.Block("", view.Normal, "remit: "+err.Error()) }

// hint says what keeps a job from starting, if anything does and the caller may know.
func (a *app) hint(ctx context.Context, id jobctx.JobID) {
	if status, _ := a.client.Status(ctx, id); status.Obstacle != "" {
		a.err.Linef("%s", status.Obstacle)
	}
}
