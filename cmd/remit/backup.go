package main

import (
	"errors"

	"github.com/spf13/cobra"
)

// A written file is the JSON of a command that makes one.
type written struct {
	File string `json:"file"`
}

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backup FILE",
		Short:   "Copy the SQLite database, also while it is in use, to a new file",
		Example: "  remit backup /backups/remit-$(date +%F).db",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "-" {
				return usagef("a backup cannot go to standard output; name a file")
			}
			if !a.installed() {
				return errors.New("there is no database to back up; check --data and --db, and which user this is")
			}
			if err := a.open(cmd.Context()); err != nil {
				return err
			}
			if err := a.store.Backup(cmd.Context(), args[0]); err != nil {
				return err
			}
			dir, err := a.dataDir()
			result(a, written{args[0]},
				"wrote %s; keep the files key and machine from %s too, apart from it", args[0], dir)
			return err
		},
	}
}
