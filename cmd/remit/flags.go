package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/internal/routines"
)

// pairs reads KEY=VALUE arguments. Of a repeated key the last counts, as scripts that add to their defaults expect.
func (a *app) pairs(what string, args []string) (map[string]string, error) {
	values, err := routines.Pairs(args)
	if errors.Is(err, routines.ErrRepeated) {
		a.warn(what, []string{err.Error() + "; the last counts"})
	} else if err != nil {
		return nil, usagef("%s %w", what, err)
	}
	return values, nil
}

func inputFlag(cmd *cobra.Command, inputs *[]string) {
	cmd.Flags().StringArrayVar(inputs, "input", nil, "set an input, as `KEY=VALUE`; may be repeated")
}

func policyFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "policy", "",
		"the worker's policy `FILE` (default: every built-in tool, with scopes left to the job)")
}

func graceFlag(cmd *cobra.Command, grace *time.Duration) {
	durationFlag(cmd, grace, "grace", "30s", "how long a call may go on after SIGTERM")
}

func routineFlag(cmd *cobra.Command, patterns *[]string) {
	// An array, so that an empty value is a pattern that gets refused, and never means all routines.
	cmd.Flags().StringArrayVar(patterns, "routine", nil,
		"reach only the routines that match this `PATTERN`; may be repeated")
}
