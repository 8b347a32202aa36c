package shellscan

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	free     = set("cd set true false : exit test [ break continue return shift wait local read")
	builtins = set(
		`. : [ alias bg bind break builtin caller cd command compgen complete compopt continue declare dirs disown echo
		enable eval exec exit export false fc fg getopts hash help history jobs kill let local logout
		mapfile popd printf pushd
		pwd read readarray readonly return set shift shopt source suspend test times trap true type typeset ulimit umask
		unalias unset wait`)
	// runners run text as commands, or change what a name runs.
	runners = set("eval alias enable fc bind compgen complete history let")

	plainOptions = set(
		`errexit nounset pipefail xtrace verbose noglob noclobber allexport errtrace functrace noexec monitor
		notify hashall braceexpand`)
	plainShopts = set("nullglob nocaseglob dotglob globstar failglob extglob nocasematch inherit_errexit")

	// storesCount matches printf's %n, which assigns to a variable.
	storesCount = regexp.MustCompile(`%[-+ #0-9.*'hjlLtz]*n`)
)

const (
	plainFlags = "euxvfCaETnmbhB"
	whyOptions = "it has options that are not analysed, or that are known only at run time"
)

// relied reports whether the analysis depends on what a name means.
func relied(name string) bool { return builtins[name] || counters[name] }

// builtin follows what one of bash's own commands does besides its output.
func (s *scanner) builtin(c call) {
	name, args := c.args[0].text, c.args[1:]
	understood := true
	switch name {
	case "cd", "pushd":
		s.changeFolder(args)
	case "popd":
		s.moveTo(unknown)
	case "set":
		understood = s.setOptions(args)
	case "shopt":
		s.looseGlobs = s.looseGlobs || slices.ContainsFunc(args, func(a arg) bool {
			return a.text == "nullglob" || a.text == "nocaseglob"
		})
		understood = !slices.ContainsFunc(args, func(a arg) bool {
			return !plainShopts[a.text] && a.text != "-s" && a.text != "-u" && a.text != "-q"
		})
	case "test", "[":
		s.test(args, c.source)
	case "printf":
		s.printf(args, c.source)
	case "read", "mapfile", "readarray":
		understood = s.read(name, args, c.source)
	case "getopts":
		understood = len(args) > 1 && args[0].single() && !args[0].mayStart("-")
		if understood {
			s.assignNamed(args[1], unknown, c.source)
		}
	case "unset":
		understood = s.unset(args, c.source)
	case "declare", "typeset", "local", "export", "readonly":
		s.declare(name, args, c.source)
	case "trap":
		s.trap(args, c.source)
	case "hash", "jobs":
		understood = !slices.ContainsFunc(args, func(a arg) bool {
			return a.mayStart("-") && (!a.literal() || strings.ContainsAny(a.text, "px"))
		})
		understood = understood || name == "jobs" && len(args) == 1 && args[0].literal()
	case "wait": // -p assigns to a variable
		understood = !slices.ContainsFunc(args, func(a arg) bool {
			return a.mayStart("-") && a.text != "-n" && (a.literal() || !s.needNumber(a, c.source))
		})
	}
	if !understood {
		s.opaque(c.source, whyOptions)
	}
}

// shellFlags checks one word of options, as set and bash take them. It returns how many more words that uses.
func shellFlags(flags string, rest []arg, also string) (used int, ok bool) {
	for _, flag := range flags[1:] {
		if flag == 'o' && used < len(rest) && plainOptions[rest[used].text] {
			used++
		} else if !strings.ContainsRune(plainFlags+also, flag) && (flag != 'o' || len(rest) > 0) {
			return 0, false
		}
	}
	return used, true
}

func (s *scanner) setOptions(args []arg) bool {
	for len(args) > 0 && args[0].text != "--" && args[0].text != "-" &&
		(args[0].mayStart("-") || args[0].mayStart("+")) {
		used, ok := shellFlags(args[0].text, args[1:], "")
		if !ok || !args[0].literal() {
			return false
		}
		s.lenient = s.lenient || args[0].text[0] == '+'
		args = args[1+used:]
	}
	return true
}

// test looks for any way in which the words could hold "-v name[subscript]".
func (s *scanner) test(args []arg, source string) {
	const why = "its words could turn into -v with a subscript, which can run commands; put expansions in double quotes"
	afterV := false
	for _, a := range args {
		if !a.literal() && (a.splits || afterV) && s.needNumber(a, source) {
			continue
		}
		mayBeV := a.mayBe("-v") || a.mayBe("-R")
		if a.splits || a.repeats && mayBeV || afterV && (!a.literal() || a.home || strings.Contains(a.text, "[")) {
			s.opaque(source, why)
			return
		}
		afterV = mayBeV
	}
}

func (s *scanner) printf(args []arg, source string) {
	for len(args) > 1 && args[0].text == "-v" {
		s.assignNamed(args[1], unknown, source)
		args = args[2:]
	}
	if len(args) > 0 && args[0].text == "--" {
		args = args[1:]
	}
	if len(args) == 0 || len(args) == 1 && args[0].single() {
		return
	}
	if format := args[0]; !format.literal() || strings.HasPrefix(format.text, "-v") ||
		storesCount.MatchString(format.text) {
		s.opaque(source, "its format could assign to a variable; give printf a literal format")
	}
}

func (s *scanner) read(name string, args []arg, source string) bool {
	known := options{flags: "rs", valued: "adnNptu"}
	if name != "read" {
		known = options{flags: "t", valued: "dnOsu"}
	}
	given, names, ok := known.parse(args)
	if array, found := given["a"]; found {
		names = append(slices.Clip(names), array)
	}
	for _, variable := range names {
		s.assignNamed(variable, unknown, source)
		if _, array := given["a"]; array || name != "read" {
			s.note(variable.text, isArray)
		}
	}
	return ok
}

func (s *scanner) unset(args []arg, source string) bool {
	_, names, ok := options{flags: "fv"}.parse(args)
	for _, name := range names {
		s.require(name.text, mustNotBeFunction, source)
		if !syntax.ValidName(name.text) {
			s.opaque(source, whySubscript)
		} else if name.text == "PATH" { // bash then looks in the working folder
			s.assign(name.text, arg{}, source)
		}
	}
	return ok
}

func (s *scanner) trap(args []arg, source string) {
	if len(args) > 0 && args[0].text == "--" {
		args = args[1:]
	}
	if len(args) == 0 || slices.Contains([]string{"-", "-p", "-l"}, args[0].text) {
		return
	}
	s.later(func() { s.inner(args[0], shell{posix: s.posix, functions: maps.Clone(s.functions)}, source) })
}
