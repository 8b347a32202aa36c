package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/crontab"
	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/cron"
	"github.com/remit-run/remit/internal/document"
	"github.com/remit-run/remit/internal/routinedir"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/builtin"
)

// An imported line is the JSON of import: a file that was written, or a note on what was not.
type imported struct {
	Line int    `json:"line"`
	File string `json:"file,omitzero"`
	Note string `json:"note,omitzero"`
}

func (a *app) importCommand() *cobra.Command {
	const example = "  crontab -l | remit import crontab - --out ~/routines\n  remit import crontab " +
		"/etc/cron.d/backup --system --out ~/routines"
	var out string
	var opts crontab.Options
	cmd := &cobra.Command{
		Use:     "crontab FILE --out DIR",
		Short:   "Write a routine for each entry of a crontab (- for stdin); no file is overwritten",
		Example: example,
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			data, err := readLimited(args[0], document.MaxBytes, "1 MiB")
			if err != nil {
				return err
			}
			if args[0] != "-" && opts.Name == "" {
				opts.Name = strings.TrimSuffix(filepath.Base(args[0]), filepath.Ext(args[0]))
			}
			if u, err := user.Current(); err == nil {
				opts.User, opts.Home = u.Username, u.HomeDir
			}
			opts.Home, opts.Zone = cmp.Or(os.Getenv("HOME"), opts.Home), machineZone()
			opts.Rules = func(command string, env jobctx.Vars) []jobctx.Rule {
				rules, _ := builtin.ShellRules(command, env) // no rules tells the importer that it does not parse
				return rules
			}
			if opts.Existing, err = existingRoutines(out); err != nil {
				return err
			}
			files, notes := crontab.Import(data, opts)
			return a.writeImport(args[0], out, files, notes)
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the `DIR` to write routines to")
	cmd.Flags().StringVar(&opts.Name, "name", "", "what the routines' names start with (default: the file's name)")
	cmd.Flags().BoolVar(&opts.System, "system", false, "entries have a user column, as in /etc/crontab and /etc/cron.d")
	_ = cmd.MarkFlagRequired("out") // the flag exists
	return parent("import", "Bring in work from cron", example, cmd)
}

// existingRoutines reads the routines in a folder that may not exist yet.
func existingRoutines(dir string) (existing []crontab.Existing, _ error) {
	paths, err := routinedir.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; name another folder with --out", err)
	}
	for _, path := range paths {
		// A file that cannot be read, or is invalid, is passed on with no name.
		text, _ := readLimited(path, document.MaxBytes, "1 MiB")
		routine, _ := config.ParseRoutine(text, path, nil)
		existing = append(existing, crontab.Existing{Path: path, Name: routine.Name, Text: text})
	}
	return existing, nil
}

const overlapWarning = "warning: like cron, each imported routine has `overlap: allow` and `timeout: none`, " +
	"so runs that hang can fill every slot and hold up all other routines; set a timeout, or `overlap: skip`"

func (a *app) writeImport(source, dir string, files []crontab.File, notes []crontab.Note) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var failed error
	firstWritten := 0
	for _, file := range files {
		path := filepath.Join(dir, file.Name)
		if err := writeNew(path, file.YAML, 0o600); err != nil { // crontabs often hold passwords
			notes, failed = append(notes, crontab.Note{Line: file.Line, Text: err.Error()}), statusFailed
			continue
		}
		firstWritten = cmp.Or(firstWritten, file.Line)
		result(a, imported{Line: file.Line, File: path}, "wrote %s from line %d", path, file.Line)
	}
	if firstWritten > 0 {
		notes = append(notes, crontab.Note{Line: firstWritten, Text: overlapWarning})
	}
	for _, note := range notes {
		if note.Duplicate {
			failed = statusFailed
		}
		if !printedJSON(a, imported{Line: note.Line, Note: note.Text}) {
			a.err.Linef("%s:%d: %s", source, note.Line, note.Text)
		}
	}
	if len(files) == 0 && failed == nil {
		return fmt.Errorf("%s has no entry that carries over, so nothing was imported", source)
	}
	return failed
}

// writeNew writes a file that must not exist yet.
func writeNew(path string, data []byte, mode fs.FileMode) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists and was left as it is; move it away, or write elsewhere", path)
	}
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

// machineZone returns the IANA name of the zone that cron runs in here, or "" for UTC.
func machineZone() string {
	link, _ := os.Readlink("/etc/localtime") // each source may be missing
	named, _ := os.ReadFile("/etc/timezone")
	for _, name := range []string{strings.TrimPrefix(os.Getenv("TZ"), ":"), link, strings.TrimSpace(string(named))} {
		if _, rest, ok := strings.Cut(name, "zoneinfo/"); ok {
			name = rest
		}
		if _, err := cron.Zone(name); name != "" && err == nil {
			return name
		}
	}
	return ""
}
