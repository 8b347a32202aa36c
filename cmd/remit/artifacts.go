package main

import "github.com/spf13/cobra"

func (a *app) artifactsCommand() *cobra.Command {
	return &cobra.Command{Use: "artifacts JOB", Hidden: true}
}
