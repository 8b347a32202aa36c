package shellscan

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/remit-run/remit/jobctx"
)

func (s *scanner) stmts(list []*syntax.Stmt) (succeeded []string) {
	succeeded = s.dirs
	for _, stmt := range list {
		succeeded = s.stmt(stmt)
	}
	return succeeded
}

// stmt scans a statement, and returns the folders that the shell may be in if it succeeded.
func (s *scanner) stmt(stmt *syntax.Stmt) (succeeded []string) {
	if stmt == nil {
		return s.dirs
	}
	for _, r := range stmt.Redirs {
		s.redirect(r, stmt)
	}
	if stmt.Background {
		s.subshell(func() { s.compound(stmt.Cmd) })
		return s.dirs
	}
	succeeded = s.compound(stmt.Cmd)
	if stmt.Negated {
		return s.dirs
	}
	return succeeded
}

func (s *scanner) compound(cmd syntax.Command) (succeeded []string) {
	switch cmd := cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		return s.simple(cmd, call{})
	case *syntax.BinaryCmd:
		return s.binary(cmd)
	case *syntax.Block:
		return s.stmts(cmd.Stmts)
	case *syntax.Subshell:
		s.subshell(func() { s.stmts(cmd.Stmts) })
	case *syntax.IfClause:
		s.ifClause(cmd)
	case *syntax.WhileClause:
		s.loop(func() { s.stmts(cmd.Cond); s.stmts(cmd.Do) })
	case *syntax.ForClause:
		s.forClause(cmd)
	case *syntax.CaseClause:
		s.caseClause(cmd)
	case *syntax.FuncDecl:
		s.function(cmd)
	case *syntax.DeclClause:
		s.declClause(cmd)
	case *syntax.TimeClause:
		s.timeClause(cmd)
	case *syntax.TestClause:
		s.bashOnly(cmd)
		s.condition(cmd.X)
	case *syntax.ArithmCmd:
		s.bashOnly(cmd)
		s.arithmetic(cmd.X)
	case *syntax.LetClause:
		s.let(cmd)
	default:
		s.opaque(s.source(cmd), "this construct is not analysed")
	}
	return s.dirs
}

// bashOnly marks a construct that dash would read as other commands.
func (s *scanner) bashOnly(node syntax.Node) {
	if s.posix {
		s.opaque(s.source(node), "sh and bash read this differently; use bash -c")
	}
}

func (s *scanner) binary(cmd *syntax.BinaryCmd) (succeeded []string) {
	if cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll {
		s.subshell(func() { s.stmt(cmd.X) })
		last := len(s.Commands)
		s.subshell(func() { s.stmt(cmd.Y) })
		markPipedCode(s.Commands[last:])
		return s.dirs
	}
	first := s.stmt(cmd.X)
	either := s.dirs
	if cmd.Op == syntax.AndStmt {
		s.dirs = first
		succeeded = s.stmt(cmd.Y)
		s.dirs = union(either, s.dirs)
		return succeeded
	}
	succeeded = s.stmt(cmd.Y)
	if exits(cmd.Y) {
		s.dirs = first
		return first
	}
	s.dirs = union(either, s.dirs)
	return union(first, succeeded)
}

// exits reports whether a statement is exit, or a block that ends with it.
func exits(stmt *syntax.Stmt) bool {
	if stmt.Background || len(stmt.Redirs) > 0 {
		return false
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		return len(cmd.Args) > 0 && cmd.Args[0].Lit() == "exit" &&
			(len(cmd.Args) == 1 || len(cmd.Args) == 2 && isInteger(cmd.Args[1].Lit()))
	case *syntax.Block:
		return len(cmd.Stmts) > 0 && exits(cmd.Stmts[len(cmd.Stmts)-1])
	}
	return false
}

func (s *scanner) ifClause(clause *syntax.IfClause) {
	held := s.stmts(clause.Cond)
	otherwise := s.dirs
	s.dirs = held
	s.stmts(clause.Then)
	if clause.Else != nil {
		s.dirs, otherwise = otherwise, s.dirs
		s.ifClause(clause.Else)
	}
	s.dirs = union(otherwise, s.dirs)
}

func (s *scanner) caseClause(clause *syntax.CaseClause) {
	s.expand(clause.Word, unquoted)
	for _, item := range clause.Items {
		before := s.dirs
		for _, pattern := range item.Patterns {
			s.expand(pattern, unquoted)
		}
		s.stmts(item.Stmts)
		s.dirs = union(before, s.dirs)
	}
}

func (s *scanner) forClause(clause *syntax.ForClause) {
	head, listed := clause.Loop.(*syntax.WordIter)
	if listed {
		name, source := head.Name.Value, s.between(clause.Pos(), head.End())
		if len(head.Items) == 0 || clause.Select {
			s.assign(name, unknown, source)
		}
		for _, item := range head.Items {
			value := s.word(item)
			s.mention(value)
			s.assign(name, value, source)
		}
	}
	if clause.Select || !listed {
		s.bashOnly(clause.Loop)
	}
	s.loop(func() {
		if counted, ok := clause.Loop.(*syntax.CStyleLoop); ok {
			s.arithmetic(counted.Init)
			s.arithmetic(counted.Cond)
			s.arithmetic(counted.Post)
		}
		s.stmts(clause.Do)
	})
}

// function scans a body whether or not anything calls it.
func (s *scanner) function(decl *syntax.FuncDecl) {
	if decl.RsrvWord {
		s.bashOnly(decl)
	}
	if decl.Name == nil || !syntax.ValidName(strings.ReplaceAll(decl.Name.Value, "-", "_")) || relied(decl.Name.Value) {
		s.opaque(s.between(decl.Pos(), decl.Body.Pos()),
			"the function replaces a command whose meaning the analysis relies on")
	} else {
		s.note(decl.Name.Value, isFunction)
	}
	s.later(func() { s.stmt(decl.Body) })
}

func (s *scanner) timeClause(clause *syntax.TimeClause) {
	if clause.Stmt == nil {
		return
	}
	cmd, simple := clause.Stmt.Cmd.(*syntax.CallExpr)
	// In dash, and after a pipe in bash, time is a program, which finds no functions and keeps no cd.
	functions, dirs := s.functions, s.dirs
	s.functions = nil
	defer func() { s.functions, s.dirs = functions, union(dirs, s.dirs) }()
	if !simple {
		s.stmt(clause.Stmt)
		return
	}
	for _, r := range clause.Stmt.Redirs {
		s.redirect(r, clause.Stmt)
	}
	lead := "time "
	if clause.PosixFormat {
		lead = "time -p "
	}
	s.simple(cmd, call{lead: lead})
}

// simple scans assignments and the command that follows them.
func (s *scanner) simple(cmd *syntax.CallExpr, c call) (succeeded []string) {
	c.source = s.source(cmd)
	var lead strings.Builder
	var spelt spelling
	for _, assignment := range cmd.Assigns {
		word := s.assignment(assignment, &spelt).text
		lead.WriteString(word + " ")
		c.spacedLead = c.spacedLead || strings.Contains(word, " ")
	}
	if len(cmd.Args) == 0 {
		if spelt.text != "" {
			s.setsAlone(spelt, c.source)
		}
		return s.dirs
	}
	c.lead, c.steering = c.lead+lead.String(), spelt.text
	c.args = make([]arg, len(cmd.Args))
	for i, word := range cmd.Args {
		c.args[i] = s.word(word)
	}
	before, moves := s.dirs, s.moves
	s.command(c)
	succeeded = s.dirs
	if s.moves != moves {
		s.dirs = union(before, succeeded)
	}
	return succeeded
}

// condition scans the inside of [[ ]].
func (s *scanner) condition(expr syntax.TestExpr) {
	switch expr := expr.(type) {
	case *syntax.Word:
		s.expand(expr, unquoted)
	case *syntax.ParenTest:
		s.condition(expr.X)
	case *syntax.UnaryTest:
		word, ok := expr.X.(*syntax.Word)
		if expr.Op != syntax.TsVarSet && expr.Op != syntax.TsRefVar {
			s.condition(expr.X)
		} else if !ok || !syntax.ValidName(s.word(word).text) {
			s.opaque(s.source(expr), whySubscript)
		}
	case *syntax.BinaryTest:
		numeric := expr.Op >= syntax.TsEql && expr.Op <= syntax.TsGtr // -eq, -ne, -le, -ge, -lt and -gt
		for _, side := range [2]syntax.TestExpr{expr.X, expr.Y} {
			if word, ok := side.(*syntax.Word); ok && numeric {
				s.arithmetic(word)
			} else {
				s.condition(side)
			}
		}
	default:
		s.opaque(s.source(expr), "this test is not analysed")
	}
}

var freeDevices = set("/dev/null /dev/stdout /dev/stderr")

func (s *scanner) redirect(r *syntax.Redirect, stmt *syntax.Stmt) {
	source := s.between(r.Pos(), r.Word.End())
	if r.N != nil && !isInteger(r.N.Value) {
		s.bashOnly(r.N)
		s.assignNamed(arg{text: strings.Trim(r.N.Value, "{}")}, arg{text: "10"}, source)
	}
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		s.hereDocument(r)
		return
	}
	if (r.Op == syntax.RdrAll || r.Op == syntax.AppAll) && stmt.Cmd != nil && stmt.Cmd.End().After(r.Pos()) {
		s.bashOnly(r) // to dash, the words after it are another command
	}
	target := s.word(r.Word)
	if r.Op == syntax.DplIn || r.Op == syntax.DplOut {
		if target.text == "-" || isInteger(strings.TrimSuffix(target.text, "-")) || s.needNumber(target, source) {
			return
		}
		if !target.literal() || strings.ContainsAny(target.text, "$`<>'\"\\*?[{~") {
			s.opaque(source, "bash expands the target of >& twice; write &> for a file")
		}
	}
	write := r.Op != syntax.RdrIn && r.Op != syntax.DplIn
	_, piped := r.Word.Parts[0].(*syntax.ProcSubst)
	switch {
	case r.Op == syntax.WordHdoc, piped && len(r.Word.Parts) == 1, freeDevices[target.text],
		!write && target.text == "/dev/stdin":
		return
	case strings.HasPrefix(target.text, "/dev/tcp/"), strings.HasPrefix(target.text, "/dev/udp/"):
		s.opaque(source, "it opens a network connection")
		return
	case !write:
		s.mention(target)
	}
	if rest, tilde := strings.CutPrefix(target.text, "~"); target.home {
		target.text = jobctx.AnyText + rest
	} else if tilde {
		target.text = "./" + target.text
	}
	s.Redirections = append(s.Redirections, Redirection{
		Target: target.text, Dirs: s.here(), Write: write, Source: source,
	})
}
