package shellscan

import (
	"slices"
	"strings"

	"github.com/remit-run/remit/jobctx"
)

var findActions = []string{"-exec", "-execdir", "-ok", "-okdir"}

// find follows every word that could start an action, because which words are operands depends on the version of find.
func (s *scanner) find(c call) {
	args := c.args[1:]
	lastEnd := -1
	for i, a := range args {
		if a.mayBe(";") || a.mayBe("+") {
			lastEnd = i
		}
	}
	inAction, actions := false, 0
	for i, a := range args {
		mayAct := slices.ContainsFunc(findActions, a.mayBe)
		switch {
		case a.literal() && mayAct && actions < maxDepth:
			s.findAction(c, args[i+1:], strings.HasSuffix(a.text, "dir"))
			inAction, actions = true, actions+1
		case mayAct && (a.literal() || !a.single() || !inAction && i+1 < lastEnd && !isFindOperator(args[i+1])):
			s.opaque(c.source, "its words could turn into -exec; put expansions in double quotes")
			return
		case a.mayBe(";") || a.mayBe("+"):
			inAction = false
		}
	}
}

func isFindOperator(a arg) bool {
	return a.literal() && (a.mayStart("-") || a.text == "(" || a.text == ")" || a.text == "!" || a.text == ";")
}

// findAction scans the command at the start of args. Elsewhere says that it runs in each file's own folder.
func (s *scanner) findAction(c call, args []arg, elsewhere bool) {
	for i, a := range args {
		if a.text == ";" || a.text == "+" && i > 0 && args[i-1].text == "{}" {
			args = args[:i]
			break
		}
	}
	if len(args) == 0 {
		return
	}
	s.subshell(func() {
		if elsewhere {
			s.moveTo(unknown)
		}
		s.command(c.running(substitute(args, "{}")))
	})
}

// substitute makes a placeholder unknown wherever it stands.
func substitute(args []arg, placeholder string) []arg {
	args = slices.Clone(args)
	for i, a := range args {
		if strings.Contains(a.text, placeholder) {
			args[i].text, args[i].node, args[i].glob = strings.ReplaceAll(a.text, placeholder, jobctx.AnyText), nil, ""
			args[i].home = a.home && strings.HasPrefix(args[i].text, "~")
		}
	}
	return args
}
