package shellscan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/remit-run/remit/jobctx"
)

// This file follows what changes the code that a command runs, and is common enough that a pattern may allow it
// by spelling it out. Without such a pattern it is as opaque as its like.

var (
	spellable = set("PYTHONPATH NODE_OPTIONS GIT_SSH_COMMAND RSYNC_RSH")
	// holdsCommand are those whose value is itself run.
	holdsCommand = set("GIT_SSH_COMMAND RSYNC_RSH")
	// gitConnects are the subcommands for which core.sshCommand matters.
	gitConnects = set("fetch pull push clone ls-remote submodule remote archive lfs")
)

const whySpelt = ", so a pattern must spell that out"

// A spelling collects the assignments that a pattern must spell out, each with a space after it.
type spelling struct{ text string }

// assignSpelt is assign, but leaves an assignment that a pattern may spell out to spelt, if that is not nil.
func (s *scanner) assignSpelt(name string, value arg, source string, spelt *spelling) {
	if spelt == nil || !spellable[name] || !value.literal() || !s.steers(name, value) {
		s.assign(name, value, source)
		return
	}
	s.note(name, holdsText)
	spelt.text += name + "=" + value.text + " "
	if holdsCommand[name] {
		s.restrictOnly(value, source)
	}
}

// restrictOnly scans a command that a pattern has spelt out. It needs no allow of its own, but denies and asks hold.
func (s *scanner) restrictOnly(command arg, source string) {
	from := len(s.Commands)
	if s.depth++; s.depth > maxDepth {
		s.opaque(source, "its commands are nested too deeply to follow")
	} else {
		s.subshell(func() { s.inner(command, shell{posix: true}, source) })
	}
	s.depth--
	for i := from; i < len(s.Commands); i++ {
		if c := &s.Commands[i]; c.Kind != jobctx.Opaque {
			c.Kind, c.Spellings = jobctx.Free, nil
		}
	}
}

// spellLead says how a pattern may spell out what stands before a command.
// It must go on to the command's name, or a value with a space in it could pass for the name that the pattern allows.
func (s *scanner) spellLead(subject *jobctx.Subject, c call) {
	name, steering := c.args[0].text, c.steering
	if subject.Kind != jobctx.Free || steering != "" {
		steering = s.envSteering + steering
	}
	if steering != "" {
		subject.Spellings = []jobctx.Spelling{{Start: steering + name, Text: steering + subject.Text}}
		subject.Aliases = append(subject.Aliases, steering+subject.Text)
		steer(subject, "setting "+steering[:strings.IndexByte(steering, '=')]+" changes what it runs")
	}
	if c.lead == "" || steering == "" && !c.spacedLead {
		return
	}
	if lead := s.envSteering + c.lead; strings.Contains(c.lead, c.steering) {
		subject.Spellings = append(subject.Spellings, jobctx.Spelling{Start: lead + name, Text: lead + subject.Text})
	}
	subject.Lead = ""
}

func steer(subject *jobctx.Subject, why string) {
	subject.Kind = jobctx.Steered
	subject.Why = cmp.Or(subject.Why, why+whySpelt)
}

// mustSpell makes the latest command one that a pattern allows only if it has a start of the command's text.
func (s *scanner) mustSpell(start, why string) {
	subject := &s.Commands[len(s.Commands)-1]
	if subject.Kind != jobctx.Steered {
		subject.Spellings = append([]jobctx.Spelling{{Text: subject.Text}}, subject.Spellings...)
		if subject.Lead != "" {
			subject.Spellings = append(subject.Spellings, jobctx.Spelling{Text: subject.Lead + subject.Text})
		}
	}
	for i, spelling := range subject.Spellings {
		subject.Spellings[i].Start = strings.TrimSuffix(spelling.Text, subject.Text) + start
	}
	subject.Lead = ""
	steer(subject, why)
}

// setsAlone records assignments that stand with no command after them.
func (s *scanner) setsAlone(spelt spelling, source string) {
	text := strings.TrimSuffix(spelt.text, " ")
	subject := jobctx.Subject{
		Text: text, Source: source, Requirement: jobctx.UnlessAutoApproved,
		Spellings: []jobctx.Spelling{{Start: text, Text: text}},
	}
	steer(&subject, "it changes what other commands run")
	s.Commands = append(s.Commands, subject)
}

// sourceFile follows source with a literal path as it would a shell that is given the script.
func (s *scanner) sourceFile(c call) {
	name, args := c.args[0].text, c.args[1:]
	if len(args) == 0 || !args[0].literal() || args[0].mayStart("-") || isStream(args[0].text) {
		s.mentionAll(args)
		s.opaque(c.source, name+" can run any command; give it a literal path")
		return
	}
	s.emit(c, "", slices.Concat(respellings(args[0].text, args[1:]),
		[]string{join(args[0].text, args[1:]), join("source", args), join(".", args)})...)
	s.mustSpell(name+" ", "the file can change what other commands run")
}

// sshCommand returns the value of a literal word that sets git's core.sshCommand.
func sshCommand(setting arg) (value arg, ok bool) {
	name, text, _ := strings.Cut(setting.text, "=")
	return arg{text: text}, setting.literal() && strings.EqualFold(name, "core.sshCommand")
}

// spellGitOptions has a pattern spell out git's options up to the last core.sshCommand, if there is one.
// Count is the number of words that the options take.
func (s *scanner) spellGitOptions(c call, count int) {
	var commands []arg
	end := 0
	for i := 2; i <= count; i++ {
		if value, ok := sshCommand(c.args[i]); ok && c.args[i-1].text == "-c" {
			commands, end = append(commands, value), i
			if slices.ContainsFunc(strings.Fields(value.text), func(word string) bool { return gitConnects[word] }) {
				end = min(count+1, len(c.args)-1) // or the value could pass for the subcommand that the pattern allows
			}
		}
	}
	if commands == nil {
		return
	}
	s.mustSpell(join(c.args[0].text, c.args[1:end+1]), "core.sshCommand makes git run a command")
	for _, command := range commands {
		s.restrictOnly(command, c.source)
	}
}
