package shellscan

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file guards the places where bash and the parser cut text into different tokens.

const continuation = "\\\n"

// parse parses the shell's text. The parser lets a backslash continue a comment
// and bash does not, so such backslashes are blanked first.
func (s *scanner) parse() (*syntax.File, error) {
	file, err := parse(s.text)
	if err != nil || !strings.Contains(s.text, continuation) || !strings.Contains(s.text, "#") {
		return file, err
	}
	found := s.continuedComments(file)
	if len(found) > 0 && !strings.Contains(s.text, "`") && !strings.Contains(s.text, "<<") {
		blanked := []byte(s.text)
		for _, at := range found {
			blanked[at] = ' '
		}
		s.text = string(blanked)
		if file, err = parse(s.text); err != nil {
			return nil, err
		}
		found = s.continuedComments(file)
	}
	if len(found) > 0 {
		s.opaque(s.text, "a comment ends in a backslash")
	}
	return file, nil
}

// continuedComments returns the offsets of the backslashes that end comments.
func (s *scanner) continuedComments(file *syntax.File) (found []int) {
	for node := range syntax.Preorder(file) {
		if comment, ok := node.(*syntax.Comment); ok {
			start := min(int(comment.Hash.Offset()), len(s.text))
			if line, _, ended := strings.Cut(s.text[start:], "\n"); ended && strings.HasSuffix(line, `\`) {
				found = append(found, start+len(line)-1)
			}
		}
	}
	return found
}

// splitToken matches a continuation that falls within an operator, an escape or the name in ${…}.
var splitToken = regexp.MustCompile(`([$<>()]|\\\\|\$\{[^}\s]*)\\\n\S|\\\\\\\n|[$<>]\\\n\\`)

func (s *scanner) checkLexing() {
	if strings.ContainsAny(s.text, "\r\x01\x7f") {
		s.opaque(s.text, "it holds a carriage return or a control character, which bash reads in its own way")
	}
	if strings.Contains(s.text, continuation) && splitToken.MatchString(s.text) {
		s.opaque(s.text, "a backslash at the end of a line splits an operator")
	}
}

func (s *scanner) startsLine(stmt *syntax.Stmt) bool {
	before := strings.TrimRight(s.text[:min(int(stmt.Pos().Offset()), len(s.text))], " \t")
	return before == "" || strings.HasSuffix(before, "\n") && !strings.Contains(before[max(0, len(before)-2):], `\`)
}

// checkBackquotes refuses what bash takes out of `…` before it parses the rest.
func (s *scanner) checkBackquotes(subst *syntax.CmdSubst) {
	inside := strings.TrimPrefix(s.between(subst.Left, subst.Right), "`")
	for _, hazard := range []string{"`", `\\`, `\$`, `\"`, continuation, "<<"} {
		if strings.Contains(inside, hazard) {
			s.opaque(s.source(subst), "bash reads escapes within backquotes twice; write $(…)")
			return
		}
	}
}

// plainDelimiter captures a terminator that is bare, after a backslash, or in either kind of quotes.
var plainDelimiter = regexp.MustCompile(`^(?:([\w.,:@%+=!-]+)|\\([\w.-]+)|'([\w .,:@%+=!-]+)'|"([\w .,:@%+=!-]+)")$`)

// hereDocument scans a body, and makes sure that bash ends it where the parser did.
func (s *scanner) hereDocument(r *syntax.Redirect) {
	source := s.between(r.Pos(), r.Word.End())
	match := plainDelimiter.FindStringSubmatch(s.source(r.Word))
	if match == nil {
		s.opaque(source, "a here-document's terminator is not a plain word")
		return
	}
	terminator, expands := strings.Join(match[1:], ""), match[1] != ""
	if expands && s.splicedLines()[terminator] {
		s.opaque(source, "a backslash joins a here-document's terminator to another line")
	}
	if r.Hdoc == nil {
		return
	}
	body := s.source(r.Hdoc)
	for line := range strings.Lines(body[:strings.LastIndexByte(body, '\n')+1]) {
		if r.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		if rest, ok := strings.CutPrefix(line, terminator); ok && (rest == "\n" || strings.Contains(rest, ")")) {
			s.opaque(source, "bash may end this here-document earlier than it seems to end")
		}
	}
	if expands {
		s.expand(r.Hdoc, quoted)
	}
}

// splicedLines returns the pieces of every continued line, and what they join to.
func (s *scanner) splicedLines() map[string]bool {
	if s.spliced != nil || !strings.Contains(s.text, continuation) {
		return s.spliced
	}
	s.spliced = map[string]bool{}
	var pieces []string
	for line := range strings.Lines(s.text) {
		piece, continued := strings.CutSuffix(line, continuation)
		if !continued && pieces == nil {
			continue
		}
		piece = strings.Trim(piece, "\t\n")
		s.spliced[piece] = true
		pieces = append(pieces, piece)
		if !continued {
			s.spliced[strings.Join(pieces, "")] = true
			s.spliced[strings.Join(pieces[1:], "")] = true // the first piece may end the line that opens the document
			pieces = nil
		}
	}
	return s.spliced
}

// hidesExpansion reports whether text that the parser took as literal holds the start of an expansion.
func hidesExpansion(text string, in quoting) bool {
	if in&operand != 0 && strings.ContainsAny(text, "$`") {
		return true
	}
	for i := 0; i < len(text); i++ {
		switch rest := text[i+1:]; text[i] {
		case '\\':
			i++
		case '`':
			return true
		case '$':
			if rest != "" && strings.Contains("({[", rest[:1]) {
				return true
			}
		case '<', '>':
			if in != quoted && strings.HasPrefix(rest, "(") {
				return true
			}
		}
	}
	return false
}
