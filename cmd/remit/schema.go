package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/config"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "schema [routine|policy]",
		Short:     "Print a JSON Schema of routine or policy files, for editors",
		Example:   "  remit schema > routine.schema.json",
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		ValidArgs: []string{"routine", "policy"},
		RunE: func(_ *cobra.Command, args []string) error {
			describe := config.RoutineSchema
			if len(args) == 1 && args[0] == "policy" {
				describe = config.PolicySchema
			}
			schema, err := describe(knownTools())
			if err != nil {
				return err
			}
			if !printedJSON(a, json.RawMessage(schema)) {
				a.out.Block("", view.Normal, string(schema))
			}
			return nil
		},
	}
}
