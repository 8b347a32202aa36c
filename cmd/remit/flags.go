package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// pairs reads KEY=VALUE arguments.
func pairs(what string, args []string) (map[string]string, error) {
	values := map[string]string{}
	for _, arg := range args {
		key, value, ok := strings.Cut(arg, "=")
		if !ok || key == "" {
			return nil, usagef("%s %q is not of the form KEY=VALUE", what, arg)
		}
		values[key] = value
	}
	return values, nil
}

func inputFlag(cmd *cobra.Command, inputs *[]string) {
	cmd.Flags().StringArrayVar(inputs, "input", nil, "set an input, as `KEY=VALUE`; may be repeated")
}

func policyFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "policy", "", "the worker's policy `FILE` (default: every built-in tool, with scopes left to the job)")
}

func graceFlag(cmd *cobra.Command, grace *time.Duration) {
	durationFlag(cmd, grace, "grace", "30s", "how long a call may go on after SIGTERM")
}
