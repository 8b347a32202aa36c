package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/scheduler"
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
		RunE: a.with(func(ctx context.Context, s *scheduler.Scheduler, args []string) error {
			if err := s.Store().Backup(ctx, args[0]); err != nil {
				return err
			}
			result(a, written{args[0]}, "wrote %s; keep the files key and machine from %s too, apart from it", args[0], s.Store().Site().Data)
			return nil
		}),
	}
}
