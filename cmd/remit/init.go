package main

import (
	_ "embed"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

//go:embed starter.yaml
var starter []byte

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init [FILE]",
		Short:   "Write a commented starter routine (default hello.yaml)",
		Example: "  remit init && remit run hello.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			path := append(args, "hello.yaml")[0]
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				path = filepath.Join(path, "hello.yaml")
			} else if ext := filepath.Ext(path); ext != ".yaml" && ext != ".yml" {
				path += ".yaml"
			}
			if err := writeNew(path, starter, 0o644); err != nil {
				return err
			}
			result(a, written{path}, "wrote %s; try `remit check %[1]s`, then `remit run %[1]s`", path)
			return nil
		},
	}
}
