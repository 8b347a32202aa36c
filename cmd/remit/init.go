package main

import (
	_ "embed"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/shellword"
)

//go:embed starter.yaml
var starter []byte

// starterJSON is the same routine, less the comments.
//
//go:embed starter.json
var starterJSON []byte

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init [FILE]",
		Short:   "Write a commented starter routine (default hello.yaml)",
		Example: "  remit init && remit run hello.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			path, text := "hello.yaml", starter
			if len(args) == 1 {
				path = args[0]
			}
			if fspath.IsDir(path) {
				path = filepath.Join(path, "hello.yaml")
			} else if ext := strings.ToLower(filepath.Ext(path)); ext == ".json" {
				text = starterJSON
			} else if ext != ".yaml" && ext != ".yml" {
				path += ".yaml"
			}
			if err := writeNew(path, text, 0o644); err != nil {
				return err
			}
			result(a, written{path}, "wrote %s; try `remit check %s`, then `remit run %[2]s`", path,
				shellword.Path(path))
			return nil
		},
	}
}
