package shellscan

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/remit-run/remit/jobctx"
)

// A Push is a `git push` that shell text could run.
type Push struct {
	Source string
	// Options are git's own, and Args what follows "push". Both hold jobctx.AnyText for what is known only at run time.
	Options, Args []string
	// Dirs is as for a Redirection.
	Dirs []string
	// After is a command that may change the repository before the push runs, if there is one.
	After string
}

// A push is kept among a Script's words, so that it loses its folder where they do: in loops, functions and traps.
// The word is pushMark and then, each after a NUL, the index of the push's command and git's arguments.
// An argument with variables, which Pushes may know, is followed by sourceMark and its source.
const (
	pushMark   = jobctx.AnyText + "push"
	sourceMark = jobctx.AnyWords
)

// IsPush reports whether a word stands for a push, and names no file.
func (w Word) IsPush() bool { return strings.HasPrefix(w.Text, pushMark) }

// notePush records a call of git if it is a push. Its command must be the next to be recorded.
func (s *scanner) notePush(c call) {
	fields := []string{pushMark, strconv.Itoa(len(s.Commands))}
	for _, a := range c.args[1:] {
		fields = append(fields, a.text)
	}
	if _, _, ok := cutPush(fields[2:]); !ok {
		return
	}
	for i, a := range c.args[1:] {
		if !a.literal() && a.node != nil {
			fields[i+2] += sourceMark + s.source(a.node)
		}
	}
	s.Words = append(s.Words, Word{strings.Join(fields, "\x00"), s.here()})
}

var gitValued = set("-C -c --git-dir --work-tree --namespace --attr-source --config-env")

// subcommand returns the index of the first of git's arguments that is not an option of its own.
func subcommand(args []string) (i int) {
	for ; i < len(args) && strings.HasPrefix(args[i], "-"); i++ {
		if gitValued[args[i]] {
			i++
		}
	}
	return min(i, len(args))
}

func cutPush(args []string) (before, after []string, ok bool) {
	i := subcommand(args)
	if i == len(args) || args[i] != "push" {
		return nil, nil, false
	}
	return args[:i], args[i+1:], true
}

var mentionsPush = regexp.MustCompile(`(?s)\bgit\b.*\bpush\b`)

// Pushes returns those of the script, which was made from text. Env has the variables whose values are known.
// A push within text that could not be followed has no Dirs.
func (s Script) Pushes(text string, env jobctx.Vars) (pushes []Push) {
	followed := map[int]bool{}
	for _, word := range s.Words {
		if !word.IsPush() {
			continue
		}
		fields := strings.Split(word.Text, "\x00")
		index, _ := strconv.Atoi(fields[1]) // notePush wrote it
		index = min(index, len(s.Commands)-1)
		followed[index] = true
		var args []string
		for _, field := range fields[2:] {
			args = append(args, expanded(field, text, env)...)
		}
		push := Push{Source: s.Commands[index].Source, Dirs: word.Dirs, After: s.changer(index, text)}
		var ok bool
		if push.Options, push.Args, ok = cutPush(args); !ok {
			push.Dirs = nil
		}
		pushes = append(pushes, push)
	}
	for i, c := range s.Commands {
		known := followed[i] || slices.ContainsFunc(pushes, func(p Push) bool { return p.Source == c.Source })
		if c.Kind == jobctx.Opaque && !known && mentionsPush.MatchString(c.Source) {
			pushes = append(pushes, Push{Source: c.Source})
		}
	}
	return pushes
}

// expanded returns the words that a field of notePush turns into. It fills in
// only plain variables of env that the text does nothing with but read.
func expanded(field, text string, env jobctx.Vars) []string {
	word, source, open := strings.Cut(field, sourceMark)
	if !open {
		return []string{word}
	}
	unknown := []string{word}
	file, err := parse(": " + source)
	if err != nil || len(file.Stmts) != 1 || strings.ContainsAny(source, "*?[~") {
		return unknown
	}
	command, known := file.Stmts[0].Cmd.(*syntax.CallExpr)
	if !known || len(command.Args) != 2 {
		return unknown
	}
	syntax.Walk(command.Args[1], func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.Word, *syntax.DblQuoted, *syntax.SglQuoted:
		case *syntax.Lit:
			known = known && !strings.Contains(node.Value, "{")
		case *syntax.ParamExp:
			known = known && node.Param != nil && onlyRead(node.Param.Value, text, env)
		default:
			known = false
		}
		return known
	})
	if !known {
		return unknown
	}
	variables := expand.FuncEnviron(func(name string) string { return env[name] })
	words, err := expand.Fields(&expand.Config{Env: variables}, command.Args[1])
	if err != nil {
		return unknown
	}
	return words
}

func onlyRead(name, text string, env jobctx.Vars) bool {
	if _, set := env[name]; !set {
		return false
	}
	for _, use := range regexp.MustCompile(`(\$\{?)?\b`+regexp.QuoteMeta(name)+`\b`).FindAllString(text, -1) {
		if use == name {
			return false
		}
	}
	return true
}

var (
	// keepsRefs holds the commands, and gitKeepsRefs the subcommands, that move no ref and change no remote.
	keepsRefs    = set("echo printf pwd ls cat grep head tail wc date sleep export")
	gitKeepsRefs = set("push status log diff show rev-parse rev-list describe ls-files ls-remote add")
)

// changer returns a command that may change a repository before the one at index runs. It prefers one of git's.
func (s Script) changer(index int, text string) (source string) {
	push, before := s.Commands[index].Source, s.Commands[:index]
	if outOfOrder(text) {
		before = s.Commands
	}
	for _, c := range before {
		words := strings.Fields(c.Text)
		if c.Kind == jobctx.Free || len(words) == 0 || keepsRefs[words[0]] {
			continue
		}
		if name := path.Base(words[0]); (shells[name] || wrappers[name] != nil) && strings.Contains(c.Source, push) {
			continue // it only runs the push
		}
		if path.Base(words[0]) != "git" {
			source = c.Source
			continue
		}
		if i := 1 + subcommand(words[1:]); i < len(words) && !gitKeepsRefs[words[i]] {
			return c.Source
		}
	}
	return source
}

// outOfOrder reports whether a command of the text may run before one that stands ahead of it.
func outOfOrder(text string) (found bool) {
	file, err := parse(text)
	if err != nil {
		return true
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ForClause, *syntax.WhileClause, *syntax.FuncDecl:
			found = true
		case *syntax.Stmt:
			found = found || node.Background
		case *syntax.Lit:
			found = found || node.Value == "trap"
		}
		return !found
	})
	return found
}
