package main

import (
	"os"

	"github.com/spf13/cobra"
)

// localOnly is the annotation of a command that cannot act on a server. Its value says what to do instead.
const localOnly = "local only"

func onlyLocally(cmd *cobra.Command, instead string) *cobra.Command {
	cmd.Annotations = map[string]string{localOnly: instead}
	return cmd
}

// chooseServer settles which server a command acts on, if any. The flag overrides the variable, even if it is empty.
func (a *app) chooseServer(cmd *cobra.Command) error {
	flags := cmd.Flags()
	if !flags.Changed("server") {
		a.server = os.Getenv("REMIT_SERVER")
	}
	if a.server == "" {
		return nil
	}
	if instead, ok := cmd.Annotations[localOnly]; ok {
		return usagef("`%s` cannot act on a server: %s, or give --server= to act on this machine",
			cmd.CommandPath(), instead)
	}
	for _, name := range []string{"db", "redis"} {
		if flags.Changed(name) {
			return usagef("--%s is for a local installation, and a server is named too; give --server= to act locally",
				name)
		}
	}
	return nil
}
