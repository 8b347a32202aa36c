package crontab

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// endsWithGuard reports whether a command ends as `[ … ] && work` does, so that it fails when there is nothing to do.
func endsWithGuard(command string) bool {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	return err == nil && lastIsGuarded(file.Stmts)
}

func lastIsGuarded(stmts []*syntax.Stmt) bool {
	if len(stmts) == 0 {
		return false
	}
	switch last := stmts[len(stmts)-1].Cmd.(type) {
	case *syntax.Block:
		return lastIsGuarded(last.Stmts)
	case *syntax.Subshell:
		return lastIsGuarded(last.Stmts)
	case *syntax.BinaryCmd:
		return last.Op == syntax.AndStmt && tests(last.X) || lastIsGuarded([]*syntax.Stmt{last.Y})
	}
	return false
}

// tests reports whether a statement fails when some condition does not hold.
func tests(stmt *syntax.Stmt) bool {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.TestClause, *syntax.ArithmCmd:
		return true
	case *syntax.BinaryCmd:
		return tests(cmd.Y) || cmd.Op == syntax.AndStmt && tests(cmd.X)
	case *syntax.CallExpr:
		return stmt.Negated || len(cmd.Args) > 0 && conditions[path.Base(cmd.Args[0].Lit())] ||
			len(cmd.Args) > 1 && cmd.Args[0].Lit() == "command" && cmd.Args[1].Lit() == "-v"
	}
	return false
}

// conditions are programs that are run for their exit status.
var conditions = map[string]bool{
	"[": true, "test": true, "grep": true, "pgrep": true, "mountpoint": true, "which": true,
}
