package main

import "github.com/spf13/cobra"

func (a *app) buildCommand() *cobra.Command { return &cobra.Command{Use: "build SPEC", Hidden: true} }
