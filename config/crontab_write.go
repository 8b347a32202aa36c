package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/remit-run/remit/jobctx"
)

// A cronEntry is one line of a crontab that runs a command.
type cronEntry struct {
	source, schedule, command, input string
	env                              jobctx.Vars
}

// write adds an entry's routine, provided that it loads.
func (c *crontab) write(e cronEntry) {
	text := e.command
	if path.Base(c.shell) != "bash" {
		text = shellWord(c.shell) + " -c " + shellWord(e.command)
	}
	var rules []jobctx.Rule
	if c.opts.Rules != nil {
		for _, rule := range c.opts.Rules(text, e.env) {
			if !slices.Contains(rules, rule) {
				rules = append(rules, rule)
			}
		}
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
	line("#   ", printable(e.source))
	name := c.name(e.command)
	line("name: ", formatText(name))
	line("schedule: ", strconv.Quote(e.schedule))
	line("timezone: ", formatText(cmp.Or(c.zone, "UTC")))
	if c.jitter > 0 {
		line("jitter: ", strconv.Itoa(c.jitter), "m")
	}
	line("overlap: allow\ncatchup: none\ntimeout: none")
	line("workspace: ", formatText(c.home))
	if broad {
		line("# The rule had to allow all of shell: this step could run any command, because it sets")
		line("# a variable such as PATH or builds a command at run time. To narrow the rule, write")
		line("# programs' full paths and remove that variable; remit check then names the rules to add.")
	}
	out.WriteString(FormatApproval(&jobctx.Context{Rules: rules, Scopes: jobctx.Scopes{Exec: jobctx.ExecHost}}))
	line("steps:")
	if _, set := e.env["PATH"]; !set {
		line("  # Programs are found on the worker's PATH. Cron's was /usr/bin:/bin.")
	}
	line("  - shell: ", formatText(text))
	if e.input != "" {
		line("    stdin: ", formatText(e.input))
	}
	if len(e.env) > 0 {
		line("    env:")
	}
	for _, variable := range slices.Sorted(maps.Keys(e.env)) {
		line("      ", variable, ": ", formatText(e.env[variable]))
	}

	file := CrontabFile{Name: name + ".yaml", Line: c.line, YAML: []byte(out.String())}
	c.written += len(file.YAML)
	if _, err := ParseRoutine(file.YAML, file.Name, nil); err != nil {
		fault, _ := errors.AsType[*Error](err)
		c.note("not imported: %s: %s", fault.Key, fault.Message)
		return
	}
	if len(rules) == 0 {
		c.note("no rule could be made for its command, so %s is denied until one is added", file.Name)
	}
	c.files = append(c.files, file)
}

var (
	plainWord = regexp.MustCompile(`^[\w./-]+$`)
	notInName = regexp.MustCompile(`[^\pL\pM\pN_]+`)
	separator = regexp.MustCompile(`&&|\|\||;|\{ |\bthen\b`)
	// preliminary matches the commands that only prepare for an entry's real work.
	preliminary = regexp.MustCompile(`^(cd|test|\[|if|fi|command|sleep|\.|source|export|umask|set|perl)$`)
)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// name makes a routine's name from the crontab's and the entry's main program.
func (c *crontab) name(command string) string {
	program := ""
	for _, part := range separator.Split(command, -1) {
		words := slices.DeleteFunc(strings.Fields(part), func(word string) bool { return strings.Contains(word, "=") })
		if len(words) > 0 && plainWord.MatchString(path.Base(words[0])) && !preliminary.MatchString(words[0]) {
			program = path.Base(words[0])
			break
		}
	}
	name := cmp.Or(slug(c.opts.Name), "cron")
	if program = slug(strings.TrimSuffix(program, path.Ext(program))); program != "" && program != name {
		name += "-" + program
	}
	unique := name
	for c.names[unique] > 0 {
		c.names[name]++
		unique = name + "-" + strconv.Itoa(c.names[name])
	}
	c.names[unique] = 1
	return unique
}

func slug(text string) string {
	return strings.Trim(fmt.Sprintf("%.24s", notInName.ReplaceAllString(strings.ToLower(text), "-")), "-")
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
