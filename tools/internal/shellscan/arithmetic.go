package shellscan

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Bash evaluates a variable's text as arithmetic, and a subscript in that text
// runs commands: x='a[$(cmd)]'; echo $((x)). So arithmetic may see only numbers.

const (
	whyArithmetic = "bash evaluates it as arithmetic, which can run commands, and it may not be a number"
	whySubscript  = "bash takes it as a variable's name, where a subscript can run commands"
)

var (
	constant = regexp.MustCompile(`^-?(0[xX][0-9a-fA-F]+|\d+#[0-9a-zA-Z]+)$`)
	sequence = regexp.MustCompile(`^\{-?\d+\.\.-?\d+(\.\.-?\d+)?\}$`)
	// counter matches the commands that print only numbers.
	counter = regexp.MustCompile(`^(nproc|id -[ug]|wc -[lcwm]|date( -u)? \+(%-?[sYymdHMSjuwVN])+|seq( \d+){1,3})$`)
	// counters are their names.
	counters = set("nproc id wc date seq")
)

func isInteger(text string) bool {
	text = strings.TrimPrefix(text, "-")
	return text != "" && strings.Trim(text, "0123456789") == ""
}

func (s *scanner) arithmetic(expr syntax.ArithmExpr) {
	switch expr := expr.(type) {
	case nil:
	case *syntax.Word:
		s.expand(expr, quoted)
		text, source := expr.Lit(), s.source(expr)
		if syntax.ValidName(text) {
			s.require(text, mustBeNumber, source)
		} else if !s.needNumber(arg{text: text, node: expr}, source) && !constant.MatchString(text) {
			s.opaque(source, whyArithmetic)
		}
	case *syntax.ParenArithm:
		s.arithmetic(expr.X)
	case *syntax.UnaryArithm:
		if expr.Op == syntax.Inc || expr.Op == syntax.Dec {
			s.count(expr.X)
		}
		s.arithmetic(expr.X)
	case *syntax.BinaryArithm:
		if expr.Op == syntax.Assgn || expr.Op >= syntax.AddAssgn && expr.Op <= syntax.ShrAssgn {
			s.count(expr.X)
		}
		s.arithmetic(expr.X)
		s.arithmetic(expr.Y)
	default:
		s.opaque(s.source(expr), whyArithmetic)
	}
}

// count records that arithmetic assigns to a variable or to an element of one.
func (s *scanner) count(target syntax.ArithmExpr) {
	name := ""
	if word, ok := target.(*syntax.Word); ok {
		name = word.Lit()
		if element, ok := word.Parts[0].(*syntax.ParamExp); ok && !element.Dollar.IsValid() && element.Param != nil {
			name = element.Param.Value
			s.note(name, isArray)
		}
	}
	s.assignNamed(arg{text: name}, arg{text: "0"}, s.source(target))
}

func (s *scanner) let(clause *syntax.LetClause) {
	s.bashOnly(clause)
	source := s.source(clause)
	if strings.ContainsAny(source, "*?[<>|&#") {
		s.opaque(source, "let's words are shell words first; write (( … ))")
	}
	for _, expr := range clause.Exprs {
		s.arithmetic(expr)
	}
	s.emit(call{source: source, args: []arg{{text: "let"}, unknownWords}}, "")
}

func wholeArray(index syntax.ArithmExpr) bool {
	word, ok := index.(*syntax.Word)
	return ok && (word.Lit() == "@" || word.Lit() == "*")
}

func (s *scanner) subscript(index syntax.ArithmExpr) {
	if !wholeArray(index) {
		s.arithmetic(index)
	}
}

// needNumber reports whether a word can be shown to be a number, and if so demands that of its variables.
func (s *scanner) needNumber(a arg, source string) bool {
	names, ok := a.number()
	if ok {
		for _, name := range names {
			s.require(name, mustBeNumber, source)
		}
	}
	return ok
}

// number reports whether a word gives only numbers or nothing, provided that the named variables do.
func (a arg) number() (names []string, ok bool) {
	if a.node == nil {
		return nil, a.text == "" || isInteger(a.text)
	}
	if text := a.node.Lit(); strings.HasPrefix(text, "{") {
		return nil, sequence.MatchString(text)
	}
	ok = numericParts(a.node.Parts, &names)
	return names, ok
}

func numericParts(parts []syntax.WordPart, names *[]string) bool {
	for i, part := range parts {
		ok := false
		switch part := part.(type) {
		case *syntax.Lit:
			ok = isInteger(part.Value) || i == 0 && len(parts) > 1 && (part.Value == "10#" || part.Value == "-")
		case *syntax.SglQuoted:
			ok = isInteger(part.Value)
		case *syntax.DblQuoted:
			ok = numericParts(part.Parts, names)
		case *syntax.ArithmExp:
			ok = true
		case *syntax.ParamExp:
			ok = numericParameter(part, names)
		case *syntax.CmdSubst:
			ok = len(part.Stmts) == 1 && printsNumbers(part.Stmts[0])
		}
		if !ok {
			return false
		}
	}
	return true
}

func numericParameter(exp *syntax.ParamExp, names *[]string) bool {
	if exp.Length {
		return true
	}
	if exp.Param == nil || exp.Excl || exp.Repl != nil || exp.Slice != nil || wholeArray(exp.Index) {
		return false
	}
	if with := exp.Exp; with != nil &&
		(with.Op > syntax.AssignUnsetOrNull || with.Word != nil && !numericParts(with.Word.Parts, names)) {
		return false
	}
	*names = append(*names, exp.Param.Value)
	return true
}

func printsNumbers(stmt *syntax.Stmt) bool {
	cmd, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(cmd.Assigns) > 0 {
		return false
	}
	for _, r := range stmt.Redirs {
		if r.Op != syntax.RdrIn {
			return false
		}
	}
	words := make([]string, len(cmd.Args))
	for i, word := range cmd.Args {
		words[i] = word.Lit()
	}
	return counter.MatchString(strings.Join(words, " "))
}
