package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/scheduler"
)

func (a *app) serveCommand() *cobra.Command {
	var c crew
	var routines string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the scheduler, a worker, the API and the pages",
		Long: "Run the scheduler, a worker, the API and the pages. With --slots 0 it runs no jobs itself.\n" +
			"SIGHUP reloads the policy. SIGTERM lets calls under way finish within the grace period and hands their jobs back.",
		Example: "  remit serve --routines ~/routines",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if routines != "" {
				dir, err := filepath.Abs(routines)
				if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
					return usagef("--routines %s is not a folder", routines)
				}
				c.folders = []string{dir}
			}
			return a.operate(cmd.Context(), &c, func(ctx context.Context, s *scheduler.Scheduler) ([]service, error) {
				services := []service{s.Run}
				for _, dir := range c.folders {
					follow, err := a.followFolder(ctx, s, dir)
					if err != nil {
						return nil, err
					}
					services = append(services, follow)
				}
				return services, nil
			})
		},
	}
	a.crewFlags(cmd, &c)
	cmd.Flags().StringVar(&routines, "routines", "", "load the routines in `DIR`, and follow changes to it")
	durationFlag(cmd, &a.schedule.Keep, "keep", "30d", "how long finished jobs and their scratch folders are kept")
	return cmd
}
