package shellscan

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/remit-run/remit/internal/distinct"
)

// maxDirs bounds the folders that are told apart. Past it, the folder is unknown.
const maxDirs = 16

// folders follows the shell's working folder.
type folders struct {
	// dirs are the folders that the shell may be in; nil means unknown. They are replaced, never changed.
	dirs []string
	// moves counts the commands that changed this shell's folder, and moved is set once any shell's did.
	moves int
	moved bool
	// lost is set once a function, a trap or CDPATH may change the folder unseen.
	lost bool
	// lenient is set once anything may have turned errexit off.
	lenient bool
	// deferred is what functions and traps hold, which runs wherever the shell is by then.
	deferred []span
}

// A span is a range of a Script's redirections, words and pushes.
type span struct{ from, to mark }

type mark struct{ redirections, words, pushes int }

func (s *scanner) mark() mark { return mark{len(s.Redirections), len(s.Words), len(s.pushes)} }

func (s *scanner) here() []string {
	if s.lost {
		return nil
	}
	return s.dirs
}

// union returns the folders of either list, or nil, for unknown, if one is nil or they are too many.
func union(a, b []string) []string {
	if a == nil || b == nil {
		return nil
	}
	a = distinct.Append(slices.Clip(a), b...)
	if len(a) > maxDirs {
		return nil
	}
	return a
}

// moveTo follows a change of folder that succeeded.
func (s *scanner) moveTo(target arg) {
	s.moves++
	s.moved = true
	from := s.dirs
	s.dirs = nil
	switch {
	case !target.literal() || target.home || target.text == "" || strings.ContainsAny(target.text[:1], "-+"):
	case path.IsAbs(target.text):
		s.dirs = []string{path.Clean(target.text)}
	default:
		for _, dir := range from {
			if len(dir) > 4096 {
				s.dirs = nil
				return
			}
			s.dirs = append(s.dirs, path.Join(dir, target.text))
		}
	}
}

func (s *scanner) changeFolder(args []arg) {
	if len(args) == 2 && args[0].text == "--" {
		args = args[1:]
	}
	if len(args) != 1 {
		args = []arg{unknown}
	}
	s.moveTo(args[0])
}

// followErrexit narrows the folders after a top-level command whose failure would have ended the shell.
func (s *scanner) followErrexit(cmd *syntax.CallExpr, succeeded []string) {
	if s.errexit && !s.lenient {
		s.dirs = succeeded
	}
	if len(cmd.Args) > 1 && cmd.Args[0].Lit() == "set" {
		flags := cmd.Args[1].Lit()
		s.errexit = s.errexit || strings.HasPrefix(flags, "-e") && strings.Trim(flags, "-euxEo") == ""
	}
}

// subshell scans text whose changes of folder end with it.
func (s *scanner) subshell(scan func()) {
	dirs, moves := s.dirs, s.moves
	scan()
	s.dirs, s.moves = dirs, moves
}

// loop scans text that repeats, so that any change of folder in it makes the folder unknown.
func (s *scanner) loop(scan func()) {
	from, moves := s.mark(), s.moves
	scan()
	if s.moves != moves {
		s.forget(span{from, s.mark()})
		s.dirs = nil
	}
}

// later scans text that runs at some other time, in this shell.
func (s *scanner) later(scan func()) {
	from, moves := s.mark(), s.moves
	scan()
	s.lost = s.lost || s.moves != moves
	s.deferred = append(s.deferred, span{from, s.mark()})
}

// settleFolders forgets where functions and traps run, if the shell ever moves.
func (s *scanner) settleFolders() {
	if s.moved {
		for _, part := range s.deferred {
			s.forget(part)
		}
	}
}

func (s *scanner) forget(part span) {
	for i := part.from.redirections; i < part.to.redirections; i++ {
		s.Redirections[i].Dirs = nil
	}
	for i := part.from.words; i < part.to.words; i++ {
		s.Words[i].Dirs = nil
	}
	for i := part.from.pushes; i < part.to.pushes; i++ {
		s.pushes[i].dirs = nil
	}
}

// mention records the files that a word may name.
func (s *scanner) mention(a arg) {
	text := a.text
	if !a.literal() {
		text = a.glob
	}
	switch {
	case text == "":
		return
	case text[0] != '-':
		s.Words = append(s.Words, Word{text, s.here()})
	case len(text) > 2 && text[1] != '-': // as in -fscript.awk
		s.Words = append(s.Words, Word{text[2:], s.here()})
	}
	if _, value, _ := strings.Cut(text, "="); value != "" {
		s.Words = append(s.Words, Word{value, s.here()})
	}
}

func (s *scanner) mentionAll(args []arg) {
	for _, a := range args {
		s.mention(a)
	}
}
