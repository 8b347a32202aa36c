// Remit runs unattended work on a schedule, within the limits that each job carries.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/jobctx"
)

// version is set by `make dist`.
var version string

func main() {
	if os.Getenv("GOGC") == "" {
		// the heap is small and short-lived, so by default much of a busy worker's time goes to collecting it
		debug.SetGCPercent(200)
	}
	os.Exit(int(execute(os.Args[1:])))
}

// A status is an exit status.
type status int

const (
	statusDone status = iota
	statusFailed
	statusUsage
	statusDenied
	statusWaiting
)

// Error lets a command that has said all there is to say return a status alone.
func (s status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// A usageError is the fault of the command line or of a file that it names.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// outcome returns the status for a job that has ended, as a command's error.
func outcome(state jobctx.State, reason jobctx.Reason) error {
	switch {
	case state == jobctx.Succeeded:
		return nil
	case reason == jobctx.ReasonDenied || reason == jobctx.ReasonApprovalDenied:
		return statusDenied
	}
	return statusFailed
}

func execute(args []string) status {
	a := newApp()
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(context.Background())
	if closeErr := errors.Join(a.close(), a.out.Err()); err == nil {
		err = closeErr
	}
	if err == nil {
		return statusDone
	}
	if s, ok := errors.AsType[status](err); ok {
		return s
	}
	a.printError(err)
	_, usage := errors.AsType[usageError](err)
	_, file := errors.AsType[*config.Error](err)
	switch {
	case !a.started:
		a.err.Linef("Try: %s --help", cmd.CommandPath())
		return statusUsage
	case usage || file || errors.Is(err, client.ErrInvalid):
		return statusUsage
	}
	return statusFailed
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "remit",
		Short: "Run unattended work on a schedule, within the limits that each job carries",
		Long: "Remit runs scripts, agents and builds on a schedule. A call runs only if the job's approval context\n" +
			"and the worker's policy both allow it, and risky calls wait for a person.\n\n" +
			"Exit status: 0 done, 1 failed, 2 bad usage or an invalid file, 3 denied, 4 left waiting.",
		Example:       "  remit init && remit run hello.yaml",
		Version:       buildVersion(),
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			a.started = err == nil
			return cmp.Or(err, a.chooseServer(cmd))
		},
	}
	a.flags(root)
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run:", []*cobra.Command{
			onlyLocally(a.runCommand(), "use `remit apply` and `remit trigger --wait`"),
			onlyLocally(a.continueCommand(), "its workers carry jobs on, and `remit logs -f` follows one"),
			onlyLocally(a.buildCommand(), "apply and trigger a routine with a build_software step"),
			onlyLocally(a.mcpCommand(), "its calls run in this process"),
			onlyLocally(a.serveCommand(), "it needs the database itself"),
			onlyLocally(a.workerCommand(), "it needs the database itself"),
		}},
		{"Routines:", []*cobra.Command{
			a.initCommand(), a.checkCommand(), a.explainCommand(), a.applyCommand(), a.routinesCommand(),
			a.triggerCommand(), a.pauseCommand(), a.resumeCommand(), a.setCommand(), a.deleteCommand(),
			a.nextCommand(), a.backfillCommand(), a.stateCommand(), a.importCommand(),
		}},
		{"Jobs:", []*cobra.Command{
			a.jobsCommand(), a.showCommand(), a.logsCommand(), a.cancelCommand(), a.retryCommand(),
			a.artifactsCommand(), a.reportCommand(),
		}},
		{"Approvals:", []*cobra.Command{
			a.approvalsCommand(), a.approveCommand(), a.denyCommand(), a.grantsCommand(), a.revokeCommand(),
			a.learnCommand(), a.replayCommand(),
		}},
		{"Set-up:", []*cobra.Command{
			a.secretCommand(), a.toolCommand(), a.tokenCommand(), a.loginCommand(), a.auditCommand(),
			a.workersCommand(),
			a.doctorCommand(), onlyLocally(a.backupCommand(), "run it where the database is"), a.schemaCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	addHelpAndCompletion(root)
	confineFileCompletion(root)
	return root
}

// parent returns a command that only holds others. Cobra would answer an unknown one with help and success.
func parent(use, short, example string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Example: example, Args: cobra.NoArgs, RunE: needsSubcommand}
	cmd.AddCommand(children...)
	return cmd
}

func needsSubcommand(cmd *cobra.Command, _ []string) error {
	return usagef("%s needs a sub-command; see %[1]s --help", cmd.CommandPath())
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
