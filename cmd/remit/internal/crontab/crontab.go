// Package crontab turns the entries of a crontab into routine files.
package crontab

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/remit-run/remit/internal/cron"
	"github.com/remit-run/remit/internal/document"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
)

// Options say whose crontab is imported, and from where.
type Options struct {
	// Name starts the name of each routine. Empty means "cron".
	Name string
	// System is set if entries have a user column, as in /etc/crontab and /etc/cron.d.
	System bool
	// User is who will run the routines, and Home is that user's folder. An empty Home means "~".
	User, Home string
	// Zone is the machine's. Empty means UTC.
	Zone string
	// Rules returns the allows for just this shell text with this environment, or none if the text does not parse.
	Rules func(command string, env jobctx.Vars) []jobctx.Rule
	// Existing are the routines that the new ones will join. Their names are not used again.
	Existing []Existing
}

// An Existing routine is a file that is in the folder already.
type Existing struct {
	// Path is the file's, and Name the routine's, if the file loads.
	Path, Name string
	Text       []byte
}

// A File is the routine for one entry.
type File struct {
	// Name is the file's name, with ".yaml". No two of one import are the same.
	Name string
	Line int
	YAML []byte
}

// A Note says what could not be carried over from a line.
type Note struct {
	Line int
	Text string
	// Duplicate is set if the line was left out because an existing routine came from it.
	Duplicate bool
}

// Import makes a routine for each entry that can carry over, and a note for each line that cannot.
func Import(data []byte, opts Options) (files []File, notes []Note) {
	text, fault := document.Decode(data)
	if fault != nil {
		return nil, []Note{{Line: fault.Line, Text: fault.Message}}
	}
	c := importer{
		opts: opts, env: jobctx.Vars{}, shell: defaultShell, zone: opts.Zone, home: cmp.Or(opts.Home, "~"),
		names: map[string]int{},
	}
	c.survey()
	for line := range strings.Lines(text) {
		c.line++
		c.read(strings.TrimLeft(strings.TrimSuffix(line, "\n"), " \t"))
		if c.written > maxImport {
			c.note("the routines have reached the limit of 16 MiB, so the lines after this one were not imported: " +
				"split the file")
			break
		}
	}
	return c.files, c.notes
}

const (
	maxImport = 16 << 20
	// maxNote bounds what a note quotes of a line.
	maxNote = 600
	// defaultShell is cron's, and also the SHELL of a step that runs on the host.
	defaultShell = "/bin/sh"
)

// An importer holds what the lines so far have set, and what they have made.
type importer struct {
	opts              Options
	line              int
	env               jobctx.Vars
	shell, zone, home string
	jitter            int // minutes
	comments          []string

	files []File
	notes []Note
	// names has each name that is taken, in lower case, with the last number that was put after it.
	names map[string]int
	// holders and sources give the path of an existing routine by its name, and by the comment that quotes its entry.
	holders, sources map[string]string
	written          int
}

func (c *importer) note(format string, args ...any) {
	c.notes = append(c.notes, Note{Line: c.line, Text: plain.Cut(fmt.Sprintf(format, args...), maxNote)})
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

var setting = regexp.MustCompile(`^("[^"]*"|'[^']*'|[^ \t=]+)[ \t]*=(.*)$`)

func (c *importer) read(line string) {
	switch match := setting.FindStringSubmatch(line); {
	case strings.TrimSpace(line) == "":
	case line[0] == '#':
		c.comments = append(c.comments, line)
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		c.note("not imported: the line is not UTF-8 text")
	case match != nil:
		c.set(unquote(match[1]), unquote(strings.Trim(match[2], " \t")))
	default:
		c.readEntry(line)
		c.comments = nil
	}
}

func unquote(text string) string {
	if len(text) >= 2 && text[0] == text[len(text)-1] && (text[0] == '"' || text[0] == '\'') {
		return text[1 : len(text)-1]
	}
	return text
}

// set follows a variable. As in cron, nothing in its value is expanded.
func (c *importer) set(name, value string) {
	switch name {
	case "MAILTO", "MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING":
		c.note("%s does not carry over: a job's output is kept in its log, and notify: says who hears of a failure",
			name)
	case "CRON_TZ":
		c.zone = cmp.Or(value, c.opts.Zone)
	case "SHELL":
		c.shell = cmp.Or(value, defaultShell)
		delete(c.env, name)
		if c.shell != defaultShell {
			c.env[name] = value // flock -c and its kin run text with it
		}
	case "RANDOM_DELAY":
		var err error
		if c.jitter, err = strconv.Atoi(value); err != nil {
			c.note("RANDOM_DELAY does not carry over: %.40q is not a number of minutes", value)
		}
	case "HOME":
		delete(c.env, name)
		if value != c.opts.Home {
			c.env[name] = value
		}
		c.home = value
	default:
		if !variableName.MatchString(name) || strings.Contains(value, "${{") {
			c.note("the variable %.80q does not carry over: its name is not one that a shell can use, "+
				"or its value holds ${{", name)
			return
		}
		c.env[name] = value
	}
}

var background = regexp.MustCompile(`[^&|<>\\]&(\s|\)|$)`)

func (c *importer) readEntry(line string) {
	rest, count := strings.TrimPrefix(line, "-"), 5 // a leading "-" only keeps an entry out of syslog
	if strings.HasPrefix(rest, "@") {
		count = 1
	}
	fields := make([]string, count)
	for i := range fields {
		fields[i], rest = cutField(rest)
	}
	schedule := strings.TrimSpace(strings.Join(fields, " "))
	if _, err := cron.Parse(schedule, c.zone); err != nil {
		c.note("not imported: %v", err)
		return
	}
	if c.opts.System {
		var user string
		user, rest = cutField(rest)
		if user != c.opts.User && rest != "" {
			c.note("not imported: it runs as the user %.80q; import it as that user", user)
			return
		}
	}
	command, input := splitInput(rest)
	if command == "" {
		c.note("not imported: it has no command")
		return
	}
	if first, _ := cutField(command); first == "root" && !c.opts.System {
		c.note("not imported: its command starts with a user's name; import a system crontab with --system")
		return
	}
	if background.MatchString(command) {
		c.note("imported, but what it starts with & is ended soon after the command returns; " +
			"take the & out, since Remit runs it in the background anyway")
	}
	env := maps.Clone(c.env)
	if _, set := env["LOGNAME"]; !set && c.opts.User != "" {
		env["LOGNAME"] = c.opts.User
	}
	c.write(entry{source: line, schedule: schedule, command: command, input: input, env: env})
}

func cutField(text string) (field, rest string) {
	if end := strings.IndexAny(text, " \t"); end >= 0 {
		return text[:end], strings.TrimLeft(text[end:], " \t")
	}
	return text, ""
}

// splitInput applies cron's rule for "%": the first ends the command, the others end lines of its
// input, and "\%" is itself.
func splitInput(text string) (command, input string) {
	var parts []string
	var part strings.Builder
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '%':
			parts = append(parts, part.String())
			part.Reset()
		case text[i] == '\\' && i+1 < len(text):
			i++
			if text[i] != '%' {
				part.WriteByte('\\')
			}
			part.WriteByte(text[i])
		default:
			part.WriteByte(text[i])
		}
	}
	parts = append(parts, part.String())
	input = strings.Join(parts[1:], "\n")
	if input != "" && !strings.HasSuffix(input, "\n") {
		input += "\n"
	}
	command = strings.TrimRight(parts[0], " \t")
	if strings.HasSuffix(command, `\`) {
		command = parts[0] // the space is escaped
	}
	return command, input
}
