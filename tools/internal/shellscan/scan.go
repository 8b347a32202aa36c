// Package shellscan finds every command that a piece of bash could run, without
// running it. It follows a known set of constructs. Whatever else could run
// code, or could be read differently by bash than by the parser, is opaque.
//
// It stops at the edge of the shell: what a program does with its arguments,
// as make or python would, is bounded by the sandbox and not by rules.
package shellscan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
)

const (
	maxText = 100 << 10
	// maxDepth bounds how many wrappers and inner shells are followed.
	maxDepth = 12
	// maxRereading bounds the text that is read again for commands within commands, which find can multiply.
	maxRereading = 8 * maxText
)

// A Script is what shell text could do.
type Script struct {
	// Commands is never empty.
	Commands     []jobctx.Subject
	Redirections []Redirection
	Words        []Word
	pushes       []gitPush
}

// A Redirection is a file that the shell itself opens.
type Redirection struct {
	// Target holds jobctx.AnyText for what is known only at run time, a leading "~" included.
	Target string
	// Dirs are the folders that Target may be relative to, each absolute or relative to the workspace.
	// Nil means unknown.
	Dirs   []string
	Write  bool
	Source string
}

// A Word is text that may name a file or, if it was a glob, a pattern for filepath.Glob.
type Word struct {
	Text string
	// Dirs is as for a Redirection.
	Dirs []string
}

// Scan analyses text that runs with env added to its environment. Text that
// does not parse, holds a NUL or is over 100 KiB is an error.
func Scan(text string, env jobctx.Vars) (Script, error) {
	switch {
	case len(text) > maxText:
		return Script{}, fmt.Errorf("the shell text has %d bytes, over the limit of 100 KiB: move it to a script file",
			len(text))
	case strings.Contains(text, "\x00"):
		return Script{}, errors.New("the shell text holds a NUL byte: remove it")
	case !utf8.ValidString(text):
		return Script{}, errors.New("the shell text is not valid UTF-8: write other bytes as $'\\xNN'")
	}
	s := &scanner{}
	err := s.run(text, env)
	if err == nil && s.looseGlobs {
		s = &scanner{looseGlobs: true} // the option may govern globs that stand before it
		err = s.run(text, env)
	}
	if err != nil {
		return Script{}, err
	}
	return s.Script, nil
}

// A scanner gathers a Script. What it knows of variables holds for the whole
// text, in any order, because loops, functions and traps run text out of order.
type scanner struct {
	Script
	shell
	variables
	folders

	depth, reread int
	// looseGlobs is set if a glob may vanish, or match in another letter case.
	looseGlobs bool
}

// A shell is the state that belongs to one piece of text: the whole, or that of an inner shell.
type shell struct {
	text string
	// posix is set if the shell may be dash as well as bash.
	posix bool
	// functions are those that are sure to be defined by now.
	functions map[string]bool
	// spliced holds the lines that take part in a backslash continuation, once a here-document has needed them.
	spliced map[string]bool
	// errexit is set while a failing cd at the top level is sure to end the shell.
	errexit bool
}

func (s *scanner) run(text string, env jobctx.Vars) error {
	s.dirs, s.text = []string{"."}, text
	if len(env) > 0 {
		var spelt spelling
		for _, name := range slices.Sorted(maps.Keys(env)) {
			s.assignSpelt(name, arg{text: env[name]}, "env: "+name, &spelt)
		}
		s.envSteering = spelt.text
	}
	if err := s.script(shell{text: text}); err != nil {
		return err
	}
	s.settleVariables()
	s.settleFolders()
	if len(s.Commands) == 0 {
		s.Commands = []jobctx.Subject{
			{Kind: jobctx.Free, Source: strings.TrimSpace(text), Requirement: jobctx.UnlessAutoApproved},
		}
	}
	return nil
}

// script scans the text of one shell.
func (s *scanner) script(inner shell) error {
	outer := s.shell
	s.shell = inner
	defer func() { s.shell = outer }()
	file, err := s.parse()
	if err != nil {
		return err
	}
	s.checkLexing()
	// A function is sure to be defined if only other definitions stand before it
	// on its line, since any other command could abort the line.
	sure := true
	for _, stmt := range file.Stmts {
		sure = sure || s.startsLine(stmt)
		fn, declares := stmt.Cmd.(*syntax.FuncDecl)
		sure = sure && declares && !stmt.Background && fn.Name != nil
		if sure {
			if s.functions == nil {
				s.functions = map[string]bool{}
			}
			s.functions[fn.Name.Value] = true
		}
		succeeded := s.stmt(stmt)
		if call, simple := stmt.Cmd.(*syntax.CallExpr); simple && !stmt.Negated && !stmt.Background {
			s.followErrexit(call, succeeded)
		}
	}
	return nil
}

var parsers = sync.Pool{New: func() any { return syntax.NewParser(syntax.KeepComments(true)) }}

// parse turns even a panic of the parser into an error, since the text is anybody's.
func parse(text string) (file *syntax.File, err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("the shell text does not parse: %v", failure)
		}
	}()
	parser := parsers.Get().(*syntax.Parser)
	file, err = parser.Parse(newGuardedReader(text), "")
	parsers.Put(parser)
	if err == nil {
		return file, checkNesting(file)
	}
	if errors.Is(err, errTooDeep) {
		return nil, err
	}
	if at, ok := errors.AsType[syntax.ParseError](err); ok {
		return nil, fmt.Errorf("the shell text does not parse at line %d, column %d: %s",
			at.Pos.Line(), at.Pos.Col(), brief(at.Text))
	}
	return nil, fmt.Errorf("the shell text does not parse at line:column %s", brief(err.Error()))
}

// maxMessage bounds a message of the parser's, which may quote a word of any length.
const maxMessage = 200

func brief(message string) string { return plain.Head(message, maxMessage, "…") }

// opaque records that source could run anything.
func (s *scanner) opaque(source, why string) {
	if n := len(s.Commands); n > 0 && s.Commands[n-1].Kind == jobctx.Opaque && s.Commands[n-1].Source == source {
		return
	}
	s.Commands = append(s.Commands, jobctx.Subject{
		Kind: jobctx.Opaque, Text: jobctx.AnyText, Source: source, Requirement: jobctx.Always, Why: why,
	})
}

func (s *scanner) source(node syntax.Node) string { return s.between(node.Pos(), node.End()) }

func (s *scanner) between(from, to syntax.Pos) string {
	end := min(int(to.Offset()), len(s.text))
	return s.text[min(int(from.Offset()), end):end]
}

// set returns the words of a text as a set.
func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}
