package shellscan

import (
	"fmt"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxNesting bounds how many constructs may enclose one another.
	maxNesting = 100
	// maxHeight bounds the syntax tree, in which each link of a chain such as a && b && c adds a level or two.
	maxHeight = 4000
	// maxFrames bounds the parser's stack. It is more than maxNesting levels of any construct take.
	maxFrames = 8000
	// readSize is how much text the parser gets between two looks at its stack.
	readSize = 256
)

var errTooDeep = fmt.Errorf(
	"the shell text nests more than %d levels deep, or chains thousands of operators: move it to a script file",
	maxNesting)

// A guardedReader stops the parser once it has recursed too far. The parser has no such limit, and takes
// kilobytes of stack for each level. Looking at the stack covers every construct, without lexing the text twice.
type guardedReader struct{ text *strings.Reader }

func newGuardedReader(text string) guardedReader { return guardedReader{strings.NewReader(text)} }

func (r guardedReader) Read(p []byte) (int, error) {
	var beyond [1]uintptr
	if r.text.Size() > readSize && runtime.Callers(maxFrames, beyond[:]) > 0 {
		return 0, errTooDeep
	}
	return r.text.Read(p[:min(len(p), readSize)])
}

// checkNesting refuses a tree that is too deep to analyse.
func checkNesting(file *syntax.File) (err error) {
	levels := []int{0} // for each node on the way down, how many constructs enclose its children
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			levels = levels[:len(levels)-1]
			return true
		}
		level := levels[len(levels)-1]
		if encloses(node) {
			level++
		}
		if err != nil || level > maxNesting || len(levels) > maxHeight {
			err = errTooDeep
			return false
		}
		levels = append(levels, level)
		return true
	})
	return err
}

// encloses reports whether a node is what a person would count as a level. An elif, like a chain, is not.
func encloses(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.IfClause:
		return node.Else == nil // the last branch stands for the whole
	case *syntax.Subshell, *syntax.Block, *syntax.WhileClause, *syntax.ForClause, *syntax.CaseClause,
		*syntax.TimeClause, *syntax.CoprocClause, *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ParamExp,
		*syntax.ArithmExp, *syntax.ParenArithm, *syntax.UnaryArithm, *syntax.ParenTest, *syntax.UnaryTest:
		return true
	}
	return false
}
