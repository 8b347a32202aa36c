package shellscan

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/remit-run/remit/jobctx"
)

// A factKind is something that the text does with a name, or needs to be true of it.
type factKind int

const (
	holdsText factKind = iota
	holdsNumber
	isArray
	isFunction
	// The kinds from here on are needs, which settleVariables checks.
	mustBeNumber
	mustBeScalar
	mustNotBeFunction
)

type fact struct {
	name string
	kind factKind
	// from are the variables that must hold numbers for a holdsNumber to be true.
	from   []string
	source string
}

// variables collects facts, which are weighed once the whole text is known.
type variables struct {
	facts []fact
	// envSteering is like a call's steering, for the step's env.
	envSteering string
}

var (
	// steering variables choose what code a shell, the loader or a common program runs.
	steering = set(`PATH HOME SHELL SHELLOPTS EXECIGNORE POSIXLY_CORRECT PS0 PS1 PS2 PS4 PROMPT_COMMAND FPATH ZDOTDIR
		TEXTDOMAINDIR GCONV_PATH LOCPATH GLIBC_TUNABLES OPENSSL_CONF OPENSSL_MODULES XDG_CONFIG_HOME
		GIT_EXEC_PATH GIT_EXTERNAL_DIFF GIT_PROXY_COMMAND GIT_TEMPLATE_DIR GIT_DIR GIT_COMMON_DIR GIT_ALLOW_PROTOCOL
		PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE PERL5OPT PERL5LIB PERLLIB PERL5DB RUBYOPT RUBYLIB NODE_PATH
		JAVA_TOOL_OPTIONS _JAVA_OPTIONS JDK_JAVA_OPTIONS RUSTC_WRAPPER GOROOT GOENV GOCACHEPROG MAKEFILES
		LESSOPEN LESSCLOSE TAR_OPTIONS RSYNC_RSH RIPGREP_CONFIG_PATH`)
	steeringPrefixes = []string{"LD_", "DYLD_", "BASH", "GIT_SSH", "GIT_CONFIG"}

	noProgram = regexp.MustCompile(`^(|cat|true|false|:)$`)
	// steeringUnless holds variables that steer only with a value that does not match.
	steeringUnless = map[string]*regexp.Regexp{
		"PAGER": noProgram, "MANPAGER": noProgram, "EDITOR": noProgram, "VISUAL": noProgram, "BROWSER": noProgram,
		"GIT_PAGER": noProgram, "GIT_EDITOR": noProgram, "GIT_SEQUENCE_EDITOR": noProgram,
		"GIT_ASKPASS": noProgram, "SSH_ASKPASS": noProgram, "SUDO_ASKPASS": noProgram,
		"GIT_CONFIG_NOSYSTEM": regexp.MustCompile(`^\w*$`),
		"GIT_CONFIG_GLOBAL":   regexp.MustCompile(`^/dev/null$`),
		"ENV":                 regexp.MustCompile(`^[\w-]*$`),
		"NODE_OPTIONS": regexp.MustCompile(
			`^( *--(max[-_]old[-_]space[-_]size=\d+|enable-source-maps|no-warnings))* *$`),
		"GOFLAGS": regexp.MustCompile(
			`^( *-(mod|count|tags|p|timeout|race|trimpath|buildvcs|v)(=[\w,.]+)?)* *$`),
		"MAKEFLAGS": regexp.MustCompile(`^( *-[jks]\d*)* *$`),
	}
	// plainLocale matches the locales in which no character's second byte is a quote or a backslash.
	plainLocale = regexp.MustCompile(`(?i)^(|c|posix|[\w-]+\.utf-?8)$`)

	// ownNumbers are set by bash, which evaluates what is assigned to some of them.
	ownNumbers = set(`# ? $ ! RANDOM SRANDOM SECONDS EPOCHSECONDS LINENO OPTIND
		HISTCMD UID EUID PPID BASHPID PIPESTATUS SHLVL MAILCHECK`)
	// ownTexts get text from bash or from the worker, with no assignment to show for it.
	ownTexts = set(
		`_ REPLY OPTARG MAPFILE PWD OLDPWD DIRSTACK FUNCNAME GROUPS COPROC IFS HOSTNAME HOSTTYPE MACHTYPE OSTYPE
		USER LOGNAME LANG TERM TZ TMPDIR`)
	ownArrays = set(`MAPFILE DIRSTACK FUNCNAME GROUPS COPROC PIPESTATUS`)
)

// note records something that the text does with a name.
func (s *scanner) note(name string, kind factKind) {
	s.facts = append(s.facts, fact{name: name, kind: kind})
}

// require records that source is opaque unless something is true of a name.
func (s *scanner) require(name string, kind factKind, source string) {
	s.facts = append(s.facts, fact{name: name, kind: kind, source: source})
}

// assign records that a variable is given a value.
func (s *scanner) assign(name string, value arg, source string) {
	from, numeric := value.number()
	kind := holdsText
	if numeric {
		kind = holdsNumber
	}
	s.facts = append(s.facts, fact{name: name, kind: kind, from: from})
	switch {
	case s.steers(name, value):
		s.opaque(source, "setting "+name+" changes what other commands run")
	case ownNumbers[name]:
		s.require(name, mustBeNumber, source)
	case name == "CDPATH" || name == "PWD":
		s.lost = true
	case name == "GLOBIGNORE":
		s.looseGlobs = true
	}
}

// steers reports whether giving a variable a value could change what other commands run.
func (s *scanner) steers(name string, value arg) bool {
	if harmless := steeringUnless[name]; harmless != nil {
		return !value.literal() || !harmless.MatchString(value.text)
	}
	if name == "LANG" || name == "LC_ALL" || name == "LC_CTYPE" {
		return !plainLocale.MatchString(value.text) && strings.ContainsFunc(s.text, func(r rune) bool {
			return r > unicode.MaxASCII
		})
	}
	return steering[name] || slices.ContainsFunc(steeringPrefixes, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
}

// assignNamed is assign for a name that a command takes as an argument.
func (s *scanner) assignNamed(name, value arg, source string) {
	if !syntax.ValidName(name.text) {
		s.opaque(source, whySubscript)
		return
	}
	s.assign(name.text, value, source)
}

// assignment scans NAME=value in any of its forms, and returns it as a word.
// Where a pattern can spell it out, it is given what collects such assignments.
func (s *scanner) assignment(a *syntax.Assign, spelt *spelling) arg {
	name, source := a.Name.Value, s.source(a)
	if a.Index != nil || a.Array != nil || a.Append {
		s.bashOnly(a)
	}
	if a.Index != nil || a.Array != nil {
		s.note(name, isArray)
		s.arithmetic(a.Index)
	}
	if a.Array != nil {
		s.assign(name, arg{}, source)
		for _, element := range a.Array.Elems {
			s.arithmetic(element.Index)
			if element.Value != nil {
				if strings.HasPrefix(s.source(element.Value), "[") && element.Index == nil {
					s.opaque(source, whySubscript)
				}
				s.assign(name, s.word(element.Value), source)
			}
		}
		return arg{text: name + "=" + jobctx.AnyText}
	}
	var value arg
	if a.Value != nil && len(a.Value.Parts) > 0 {
		value = s.word(a.Value)
		s.mention(value)
	}
	if a.Append {
		s.assign(name, arg{text: jobctx.AnyText, node: value.node}, source)
		return arg{text: name + "+=" + value.text}
	}
	s.assignSpelt(name, value, source, spelt)
	return arg{text: name + "=" + value.text}
}

// settleVariables checks what the text needs of its names against all that it does with them.
func (s *scanner) settleVariables() {
	if !slices.ContainsFunc(s.facts, func(f fact) bool { return f.kind >= mustBeNumber }) {
		return
	}
	names := ledger{known: map[claim]bool{}, from: map[string][]string{}, seen: map[string]bool{}}
	for _, f := range s.facts {
		names.known[claim{f.name, f.kind}] = true
		names.from[f.name] = append(names.from[f.name], f.from...)
	}
	for _, f := range s.facts {
		switch {
		case f.kind == mustBeNumber && !names.numeric(f.name):
			s.opaque(f.source,
				"bash may evaluate "+f.name+" as arithmetic, which can run commands, and it may not hold a number")
		case f.kind == mustBeScalar && (names.known[claim{f.name, isArray}] || ownArrays[f.name]):
			s.opaque(f.source, "bash expands an array's value again if it is in parentheses")
		case f.kind == mustNotBeFunction && names.known[claim{f.name, isFunction}]:
			s.opaque(f.source, "it removes a function, so the name may then run a program")
		}
	}
}

type claim struct {
	name string
	kind factKind
}

// A ledger indexes facts by name.
type ledger struct {
	known map[claim]bool
	from  map[string][]string
	// seen holds the names already followed. If one of them failed, the text is opaque anyway.
	seen map[string]bool
}

// numeric reports whether a variable can only ever hold a number.
func (l ledger) numeric(name string) bool {
	if l.seen[name] {
		return true
	}
	l.seen[name] = true
	inherited := ownTexts[name] || strings.HasPrefix(name, "INPUT_") || strings.HasPrefix(name, "REMIT_")
	if inherited || l.known[claim{name, holdsText}] || !l.known[claim{name, holdsNumber}] && !ownNumbers[name] {
		return false
	}
	return !slices.ContainsFunc(l.from[name], func(other string) bool { return !l.numeric(other) })
}
