package shellscan

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/remit-run/remit/jobctx"
)

// A call is one command with its words, of which there is at least one.
type call struct {
	args   []arg
	source string
	// lead is what an allow sees through before args, and outer holds the spellings of those wrappers.
	lead  string
	outer []string
	// spacedLead is set if a value in lead has a space in it.
	spacedLead bool
	// steering holds the assignments before it that a pattern must spell out, each with a space after it.
	steering string
	// wrapped is set if another command runs this one, so that it cannot be a function.
	wrapped bool
}

// running returns the call that c makes of other words.
func (c call) running(args []arg) call { return call{args: args, source: c.source, wrapped: true} }

// command scans a call and the calls that it makes in turn.
func (s *scanner) command(c call) {
	first := c.args[0]
	name := path.Base(first.text)
	s.depth++
	defer func() { s.depth-- }()
	if c.wrapped {
		s.reread += len(c.source)
	}
	switch {
	case s.depth > maxDepth || s.reread > maxRereading:
		s.opaque(c.source, "its commands are nested too deeply to follow")
	case !first.literal() || first.home && first.text == "~":
		s.mentionAll(c.args[1:])
		s.opaque(c.source, "the command's name is known only at run time")
	case first.text == "" || first.text[0] == '-' || first.text[0] == '%' ||
		first.text != "time" && syntax.IsKeyword(first.text):
		s.opaque(c.source, "bash may not take its first word as a command's name")
	case runners[first.text], unfollowed[name]:
		s.mentionAll(c.args[1:])
		s.opaque(c.source, name+" can run any command")
	case first.text == "source" || first.text == ".":
		s.sourceFile(c)
	case wrappers[name] != nil:
		s.wrapper(c, name, wrappers[name])
	case builtins[first.text]:
		s.emit(c, "")
		s.builtin(c)
	case shells[name]:
		s.emit(c, "")
		s.shellCommand(c, name != "bash")
	case name == "git":
		s.git(c)
	case name == "find":
		s.emit(c, destructive(name, c.args[1:]))
		s.find(c)
	default:
		s.emit(c, destructive(name, c.args[1:]))
	}
}

// emit records a call as a subject. It is destructive if there is a reason why.
func (s *scanner) emit(c call, why string, aliases ...string) {
	subject := jobctx.Subject{
		Kind: s.kind(c), Text: join(c.args[0].text, c.args[1:]), Lead: c.lead, Source: c.source,
		Aliases:     append(append(aliases, c.outer...), respellings(c.args[0].text, c.args[1:])...),
		Requirement: jobctx.UnlessAutoApproved,
	}
	if c.lead != "" {
		subject.Aliases = append(subject.Aliases, c.lead+subject.Text)
	}
	if why != "" {
		subject.Requirement, subject.Why = jobctx.Always, why
	}
	s.spellLead(&subject, c)
	s.Commands = append(s.Commands, subject)
	if free[c.args[0].text] {
		return
	}
	if strings.Contains(c.args[0].text, "/") {
		s.mention(c.args[0])
	}
	s.mentionAll(c.args[1:])
}

// kind says whether a command needs a rule. A function needs none, because each command in its body does.
func (s *scanner) kind(c call) jobctx.SubjectKind {
	if name := c.args[0].text; free[name] || s.functions[name] && !c.wrapped {
		return jobctx.Free
	}
	return jobctx.Plain
}

// respellings returns a command without its path, and with its home folders as absolute paths.
func respellings(name string, args []arg) (spellings []string) {
	names := []string{name}
	if strings.Contains(name, "/") {
		names = append(names, path.Base(name))
		spellings = append(spellings, join(names[1], args))
	}
	if !slices.ContainsFunc(args, func(a arg) bool { return a.home }) {
		return spellings
	}
	args = slices.Clone(args)
	for i, a := range args {
		if a.home {
			args[i].text = "/" + jobctx.AnyText + a.text[1:]
		}
	}
	for _, name := range names {
		spellings = append(spellings, join(name, args))
	}
	return spellings
}

var shells = set("sh bash dash ash")

// shellCommand follows a shell that is given text or a script.
func (s *scanner) shellCommand(c call, posix bool) {
	args, givenText := c.args[1:], false
	for len(args) > 0 && (args[0].mayStart("-") || args[0].mayStart("+")) {
		word := args[0]
		args = args[1:]
		switch word.text {
		case "--version", "--help":
			return
		case "--norc", "--noprofile", "--login":
			continue
		}
		if word.text == "--" || word.text == "-" {
			break
		}
		used, ok := shellFlags(word.text, args, "cl")
		if !ok || !word.literal() {
			s.opaque(c.source, "the shell's text or options are known only at run time, or are not analysed")
			return
		}
		givenText, args = givenText || strings.Contains(word.text, "c"), args[used:]
	}
	switch {
	case len(args) > 0 && givenText:
		s.subshell(func() { s.inner(args[0], shell{posix: posix}, c.source) })
	case len(args) == 0 || !args[0].literal() || isStream(args[0].text):
		s.opaque(c.source, "the shell runs text that is known only at run time")
	default: // a deny of a script also holds when a shell is asked to run it
		subject := &s.Commands[len(s.Commands)-1]
		subject.Aliases = slices.Concat(subject.Aliases, respellings(args[0].text, args[1:]),
			[]string{join(args[0].text, args[1:])})
	}
}

func isStream(file string) bool {
	file = path.Clean(file)
	name := path.Base(file)
	return name == "stdin" || name == "stdout" || name == "stderr" || isInteger(name) || name == "environ" ||
		name == "cmdline" ||
		strings.HasPrefix(file, "/dev/") || strings.HasPrefix(file, "/proc/")
}

// inner scans a word that is shell text in its turn.
func (s *scanner) inner(text arg, sh shell, source string) {
	sh.text = text.text
	if !text.literal() {
		s.opaque(source, "it runs text that is known only at run time")
	} else if err := s.script(sh); err != nil {
		s.opaque(source, "within it, "+err.Error())
	}
}
