package main

import "github.com/spf13/cobra"

// addHelpAndCompletion adds Cobra's own two commands, with examples.
// Left alone, they answer an unknown word with success.
func addHelpAndCompletion(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example, cmd.Args = "  remit help secret set", namesACommand
		case "completion":
			cmd.Example, cmd.RunE = "  source <(remit completion bash)", needsSubcommand
			for _, shell := range cmd.Commands() {
				shell.Example = "  remit completion " + shell.Name() + " > remit." + shell.Name()
			}
		}
	}
}

func namesACommand(help *cobra.Command, args []string) error {
	found, rest, err := help.Root().Find(args)
	if err != nil {
		return err
	}
	return cobra.NoArgs(found, rest)
}
