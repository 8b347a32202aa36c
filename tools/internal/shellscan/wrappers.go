package shellscan

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// A wrapper is a command that runs the command in its arguments.
type wrapper struct {
	options
	// operands is the number of words between the options and the command.
	operands int
	// clear is set if an allow sees through the wrapper.
	clear bool
	// assigns is set if NAME=value may stand before the command.
	assigns bool
	// inShell is set if the command runs in the calling shell, where a cd lasts.
	inShell bool
}

var wrappers = map[string]*wrapper{
	"timeout": {options: options{
		"vfp", "ks", "foreground preserve-status verbose kill-after= signal=",
	}, operands: 1, clear: true},
	"nice":    {options: options{"0123456789", "n", "adjustment="}, clear: true},
	"nohup":   {clear: true},
	"time":    {options: options{"pvqa", "fo", "portability verbose quiet append format= output="}, clear: true},
	"command": {options: options{flags: "pvV"}, inShell: true},
	"builtin": {inShell: true},
	"exec":    {options: options{flags: "c"}},
	"env":     {options: options{"i0v", "uC", "ignore-environment null unset= chdir="}, assigns: true},
	"sudo": {
		options: options{"nEHkbPS", "ugD", "non-interactive preserve-env set-home user= group= chdir="}, assigns: true,
	},
	"doas": {options: options{"n", "u", ""}},
	"xargs": {options: options{"0rtx", "adEILnPs",
		"null no-run-if-empty verbose exit replace arg-file= delimiter= max-args= max-procs= max-chars="}},
	"stdbuf":  {options: options{"", "ioe", "input= output= error="}},
	"setsid":  {options: options{"cfw", "", "ctty fork wait"}},
	"ionice":  {options: options{"t", "cn", "ignore class= classdata="}},
	"chrt":    {options: options{"bfior", "", "batch fifo idle other rr"}, operands: 1},
	"taskset": {options: options{"ac", "", "all-tasks cpu-list"}, operands: 1},
	"flock": {options: options{"sxenuoF", "wE",
		"shared exclusive nonblock nb unlock close no-fork verbose wait= timeout= conflict-exit-code="}, operands: 1},
	"chronic": {options: options{flags: "ev"}},
	"busybox": {},
}

var (
	// unfollowed programs run commands in a language, or with options, that are not analysed.
	unfollowed = set(
		`zsh ksh mksh fish csh tcsh yash rbash pwsh su runuser sg newgrp pkexec watch script parallel chroot unshare
		nsenter setpriv setarch prlimit strace ltrace fakeroot unbuffer systemd-run start-stop-daemon at batch ld.so
		ld-linux-x86-64.so.2 ld-linux-aarch64.so.1`)
	systemFolders = set("/bin /usr/bin")
)

func (s *scanner) wrapper(c call, name string, w *wrapper) {
	if len(c.args) == 2 && (c.args[1].text == "--version" || c.args[1].text == "--help") {
		s.emit(c, "")
		return
	}
	given, rest, ok := w.parse(c.args[1:])
	if name == "timeout" && !ok && len(c.args) > 2 && c.args[1].single() && !c.args[2].mayStart("-") &&
		s.needNumber(c.args[1], c.source) {
		rest, ok = c.args[1:], true
	}
	operands := min(w.operands, len(rest))
	if !ok || slices.ContainsFunc(rest[:operands], func(a arg) bool { return !a.single() }) {
		s.emit(c, destructive(name, nil))
		s.opaque(c.source, whyOptions)
		return
	}
	rest = rest[operands:]
	var spelt spelling
	for w.assigns && len(rest) > 0 && rest[0].single() && strings.Contains(rest[0].text, "=") {
		variable, value, _ := strings.Cut(rest[0].text, "=")
		if spellable[variable] {
			s.assignSpelt(variable, arg{text: value}, c.source, &spelt)
		} else {
			s.assignNamed(arg{text: variable}, arg{text: value}, c.source)
		}
		rest = rest[1:]
	}
	inner := c.running(rest)
	inner.steering = spelt.text
	writesFile := anyGiven(given, "o", "output")
	if program := c.args[0].text; w.clear && len(rest) > 0 && !writesFile &&
		(program == name || systemFolders[path.Dir(program)]) {
		inner.lead = c.lead + join(program, c.args[1:len(c.args)-len(rest)]) + " "
		inner.steering, inner.spacedLead = c.steering, c.spacedLead
		inner.outer = slices.Concat(c.outer, []string{join(program, c.args[1:])}, respellings(program, c.args[1:]))
	} else {
		s.emit(c, destructive(name, nil))
	}
	if w.inShell {
		s.wrapped(inner, name, given)
	} else {
		s.subshell(func() { s.wrapped(inner, name, given) })
	}
}

// wrapped scans the command that a wrapper runs, as the wrapper's options shape it.
func (s *scanner) wrapped(c call, wrapper string, given map[string]arg) {
	switch wrapper {
	case "command":
		if anyGiven(given, "v", "V") {
			return
		}
	case "env", "sudo":
		if anyGiven(given, "C", "D", "chdir") {
			s.moveTo(unknown)
		}
	case "flock":
		if len(c.args) > 1 && (c.args[0].text == "-c" || c.args[0].text == "--command") {
			s.inner(c.args[1], shell{posix: true}, c.source)
			return
		}
	case "xargs":
		c.args = xargsWords(c.args, given)
	}
	if len(c.args) > 0 {
		s.command(c)
	}
}

// xargsWords returns the command that xargs makes of its words and its input.
func xargsWords(args []arg, given map[string]arg) []arg {
	if len(args) == 0 {
		args = []arg{{text: "echo"}}
	}
	replaces, placeholders := false, 0
	for _, option := range []string{"I", "replace"} {
		placeholder, ok := given[option]
		if !ok {
			continue
		}
		placeholders++
		if !placeholder.literal() || placeholders > 1 {
			return []arg{unknown}
		}
		args, replaces = substitute(args, cmp.Or(placeholder.text, "{}")), true
	}
	if replaces && !anyGiven(given, "L", "n", "max-args") { // those options may cancel -I
		return args
	}
	return append(slices.Clip(args), unknownWords)
}
