package shellscan

import (
	"path"
	"regexp"
	"slices"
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

// A gitPush is a push as the scanner finds it, before the values of any variables are known.
type gitPush struct {
	// command is its index in the script's Commands.
	command int
	args    []pushArg
	dirs    []string
}

// A pushArg is one of git's arguments. Source is set if it has variables, which Pushes may know.
type pushArg struct{ text, source string }

// notePush records a call of git if it is a push. Its command must be the next to be recorded.
func (s *scanner) notePush(c call) {
	var texts []string
	for _, a := range c.args[1:] {
		texts = append(texts, a.text)
	}
	if _, _, ok := cutPush(texts); !ok {
		return
	}
	push := gitPush{command: len(s.Commands), dirs: s.here()}
	for _, a := range c.args[1:] {
		given := pushArg{text: a.text}
		if !a.literal() && a.node != nil {
			given.source = s.source(a.node)
		}
		push.args = append(push.args, given)
	}
	s.pushes = append(s.pushes, push)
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
	for _, found := range s.pushes {
		index := min(found.command, len(s.Commands)-1)
		followed[index] = true
		var args []string
		for _, a := range found.args {
			args = append(args, expanded(a, text, env)...)
		}
		push := Push{Source: s.Commands[index].Source, Dirs: found.dirs, After: s.changer(index, text)}
		var ok bool
		push.Options, push.Args, ok = cutPush(args)
		if !ok {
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

// expanded returns the words that an argument turns into. It fills in
// only plain variables of env that the text does nothing with but read.
func expanded(a pushArg, text string, env jobctx.Vars) []string {
	unknown := []string{a.text}
	if a.source == "" {
		return unknown
	}
	file, err := parse(": " + a.source)
	if err != nil || len(file.Stmts) != 1 || strings.ContainsAny(a.source, "*?[~") {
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
	uses := regexp.MustCompile(`(\$\{?)?\b`+regexp.QuoteMeta(name)+`\b`).FindAllString(text, -1)
	return !slices.Contains(uses, name)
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
