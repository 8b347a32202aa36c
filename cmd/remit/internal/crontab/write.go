package crontab

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/remit-run/remit/cmd/remit/internal/yamltext"
	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/shellword"
	"github.com/remit-run/remit/jobctx"
)

// An entry is one line of a crontab that runs a command.
type entry struct {
	source, schedule, command, input string
	env                              jobctx.Vars
}

// sourceMark starts the comment in which a routine quotes the entry that it came from.
const sourceMark = "#   "

// write adds an entry's routine, provided that it loads.
func (c *importer) write(e entry) {
	if earlier, ok := c.sources[sourceMark+printable(e.source)]; ok { // a second routine would run it twice
		why := fmt.Sprintf("not imported: a routine for this entry exists, in %s; to import it anew, remove that file",
			earlier)
		c.notes = append(c.notes, Note{Line: c.line, Text: why, Duplicate: true})
		return
	}
	text := e.command
	if path.Base(c.shell) != "bash" {
		text = shellword.Quote(c.shell) + " -c " + shellword.Quote(e.command)
	}
	var rules []jobctx.Rule
	if c.opts.Rules != nil {
		rules = distinct.Append(rules, c.opts.Rules(text, e.env)...)
	}
	everything := jobctx.Rule{Action: jobctx.Allow, Tool: "shell"}
	broad := slices.Contains(rules, everything)
	if broad {
		rules = []jobctx.Rule{everything}
	}

	var out strings.Builder
	line := func(parts ...string) { out.WriteString(strings.Join(parts, "") + "\n") }
	for _, comment := range c.comments {
		line(printable(comment))
	}
	line("# Imported from line ", strconv.Itoa(c.line), " of a crontab:")
	line(sourceMark, printable(e.source))
	wanted := c.name(e.command)
	name := c.unique(wanted)
	line("name: ", yamltext.Scalar(name))
	line("schedule: ", strconv.Quote(e.schedule))
	line("timezone: ", yamltext.Scalar(cmp.Or(c.zone, "UTC")))
	if c.jitter > 0 {
		line("jitter: ", strconv.Itoa(c.jitter), "m")
	}
	line("# As under cron, runs may overlap and never time out. Runs that hang can then fill every slot.")
	line("overlap: allow\ncatchup: none\ntimeout: none")
	line("workspace: ", yamltext.Scalar(c.home))
	if broad {
		line("# The rule had to allow all of shell: this step could run any command, because it sets")
		line("# a variable such as PATH or builds a command at run time. To narrow the rule, write")
		line("# programs' full paths and remove that variable; remit check then names the rules to add.")
	}
	out.WriteString(yamltext.Approval(&jobctx.Context{Rules: rules, Scopes: jobctx.Scopes{Exec: jobctx.ExecHost}}))
	line("steps:")
	if _, set := e.env["PATH"]; !set {
		line("  # Programs are found on the worker's PATH. Cron's was /usr/bin:/bin.")
	}
	line("  - shell: ", yamltext.Scalar(text))
	if e.input != "" {
		line("    stdin: ", yamltext.Scalar(e.input))
	}
	if len(e.env) > 0 {
		line("    env:")
	}
	for _, variable := range slices.Sorted(maps.Keys(e.env)) {
		line("      ", variable, ": ", yamltext.Scalar(e.env[variable]))
	}

	file := File{Name: name + ".yaml", Line: c.line, YAML: []byte(out.String())}
	c.written += len(file.YAML)
	if _, err := config.ParseRoutine(file.YAML, file.Name, nil); err != nil {
		fault, _ := errors.AsType[*config.Error](err)
		c.note("not imported: %s: %s", fault.Key, fault.Message)
		return
	}
	if holder, ok := c.holders[wanted]; ok {
		c.note("imported as %s, because %s has the name %s; if this entry replaces that routine, remove it",
			name, holder, wanted)
	}
	if len(rules) == 0 {
		c.note("no rule could be made for its command, so %s is denied until one is added", file.Name)
	}
	if endsWithGuard(e.command) {
		c.note("imported, but its job counts as failed whenever the test before && is false; " +
			"to let it succeed with nothing to do, write `if TEST; then COMMAND; fi`")
	}
	c.files = append(c.files, file)
}

// printable keeps a comment on its line.
func printable(text string) string {
	return strings.TrimRight(strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return ' '
	}, text), " ")
}
