package shellscan

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/remit-run/remit/jobctx"
)

// An arg is what is known of a word once bash has expanded it.
type arg struct {
	// text has no quotes, and jobctx.AnyText for each part that is known only at run time.
	text string
	// glob is the word as a pattern, if only globs and braces make it unknown.
	glob string
	// node is nil for a word that is not in the text as such.
	node *syntax.Word
	// splits is set if the word may break into several of any text, and repeats if into several that each fit text.
	splits, repeats bool
	// vanishes is set if the word may turn into none.
	vanishes bool
	// home is set if text starts with a "~" that stands for a home folder.
	home bool
}

var (
	unknown      = arg{text: jobctx.AnyText}
	unknownWords = arg{text: jobctx.AnyText, splits: true, vanishes: true}
)

func (a arg) literal() bool { return !strings.Contains(a.text, jobctx.AnyText) }

// single reports whether a is sure to be one word.
func (a arg) single() bool { return !a.splits && !a.repeats }

// mayBe reports whether a could turn into a given word.
func (a arg) mayBe(word string) bool {
	head, _, open := strings.Cut(a.text, jobctx.AnyText)
	if !open {
		return a.text == word
	}
	tail := a.text[strings.LastIndex(a.text, jobctx.AnyText)+1:]
	return a.splits || strings.HasPrefix(word, head) && strings.HasSuffix(word[len(head):], tail)
}

// mayStart reports whether a could turn into a word that starts with a prefix.
func (a arg) mayStart(prefix string) bool {
	head, _, open := strings.Cut(a.text, jobctx.AnyText)
	return a.splits || strings.HasPrefix(head, prefix) || open && strings.HasPrefix(prefix, head)
}

// join writes a command's name and arguments as patterns see them.
func join(name string, args []arg) string {
	var text strings.Builder
	size := len(name)
	for _, a := range args {
		size += 1 + len(a.text)
	}
	text.Grow(size)
	text.WriteString(name)
	for _, a := range args {
		if a.vanishes {
			text.WriteString(jobctx.AnyWords)
		} else {
			text.WriteByte(' ')
			text.WriteString(a.text)
		}
	}
	return text.String()
}

// A quoting says where a piece of a word stands.
type quoting int

const (
	unquoted quoting = 0
	quoted   quoting = 1 // within double quotes or a here-document
	operand  quoting = 2 // within ${…}
)

// A piece is one byte of a word, or jobctx.AnyText for an expansion.
type piece struct {
	char byte
	// bare is set outside quotes, where globs, braces and "~" work and expansions split.
	bare bool
}

// word scans a word that bash expands in full.
func (s *scanner) word(w *syntax.Word) arg {
	if lit, ok := w.Parts[0].(*syntax.Lit); ok && len(w.Parts) == 1 && !strings.ContainsAny(lit.Value, "\\*?[{~$`<>") {
		return arg{text: lit.Value, node: w}
	}
	s.expand(w, unquoted)
	a := arg{node: w}
	var buffer [64]piece
	pieces, anchored := flatten(buffer[:0], w.Parts, true)
	if len(pieces) > 0 && pieces[0] == (piece{'~', true}) {
		pieces, a.home = tilde(pieces)
	}
	expands := false
	for _, p := range pieces {
		if p.char == jobctx.AnyText[0] {
			expands, a.splits = true, a.splits || p.bare
		}
	}
	from, to := braces(pieces)
	if from < to {
		s.checkBraces(w, pieces)
	}
	a.text, a.glob, a.repeats = spell(pieces, from, to)
	if expands || !a.repeats {
		a.glob = ""
	}
	onlyUnknown := a.text == jobctx.AnyText
	a.vanishes = onlyUnknown && (a.splits && !anchored || from < to) || a.repeats && s.looseGlobs
	if a.vanishes {
		a.text, a.home = jobctx.AnyText, false
	}
	return a
}

// flatten removes quotes. It also reports whether a quoted part keeps the word from vanishing.
func flatten(pieces []piece, parts []syntax.WordPart, bare bool) (_ []piece, anchored bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			for i := 0; i < len(part.Value); i++ {
				if part.Value[i] == '\\' && i+1 < len(part.Value) &&
					(bare || strings.IndexByte("$`\"\\", part.Value[i+1]) >= 0) {
					i++
					pieces = append(pieces, piece{char: part.Value[i]})
				} else {
					pieces = append(pieces, piece{part.Value[i], bare})
				}
			}
		case *syntax.SglQuoted:
			for _, char := range []byte(unquote(part)) {
				pieces = append(pieces, piece{char: char})
			}
			anchored = anchored || !part.Dollar
		case *syntax.DblQuoted:
			pieces, _ = flatten(pieces, part.Parts, false)
		case *syntax.ParamExp:
			pieces = append(pieces, piece{jobctx.AnyText[0], bare || isList(part)})
		case *syntax.ProcSubst:
			for _, char := range []byte("/dev/fd/" + jobctx.AnyText) {
				pieces = append(pieces, piece{char: char})
			}
		default:
			pieces = append(pieces, piece{jobctx.AnyText[0], bare})
		}
	}
	return pieces, anchored
}

// isList reports whether an expansion can give several words even within quotes, as "$@" does.
func isList(exp *syntax.ParamExp) bool {
	if exp.Length {
		return false
	}
	if exp.Excl || exp.Param != nil && exp.Param.Value == "@" || wholeArray(exp.Index) {
		return true
	}
	if exp.Exp != nil && exp.Exp.Word != nil {
		return holdsList(exp.Exp.Word.Parts)
	}
	return false
}

func holdsList(parts []syntax.WordPart) bool {
	for _, part := range parts {
		if exp, ok := part.(*syntax.ParamExp); ok && isList(exp) {
			return true
		}
		if quotes, ok := part.(*syntax.DblQuoted); ok && holdsList(quotes.Parts) {
			return true
		}
	}
	return false
}

// unquote returns the text of '…' or $'…'. Escapes by number make the whole of it unknown.
func unquote(q *syntax.SglQuoted) string {
	if !q.Dollar {
		return q.Value
	}
	var text strings.Builder
	for i := 0; i < len(q.Value); i++ {
		char := q.Value[i]
		if char == '\\' && i+1 < len(q.Value) {
			i++
			known := strings.IndexByte(`abefnrtv\'"`, q.Value[i])
			if known < 0 {
				return jobctx.AnyText
			}
			char = "\a\b\x1b\f\n\r\t\v\\'\""[known]
		}
		text.WriteByte(char)
	}
	return text.String()
}

// tilde keeps a home folder as written, and makes ~+, ~-, ~1 and ~user unknown.
func tilde(pieces []piece) (_ []piece, home bool) {
	end := 1
	for end < len(pieces) && pieces[end].char != '/' {
		if !pieces[end].bare || strings.IndexByte("{,"+jobctx.AnyText, pieces[end].char) >= 0 {
			pieces[0] = piece{char: jobctx.AnyText[0]}
			return pieces, false
		}
		end++
	}
	if end == 1 {
		return pieces, true
	}
	pieces[end-1] = piece{char: jobctx.AnyText[0]}
	return pieces[end-1:], false
}

// braces returns a range of pieces that holds every brace expansion in a word, or an empty one.
func braces(pieces []piece) (from, to int) {
	from = -1
	listed := false
	for i, p := range pieces {
		switch {
		case !p.bare:
		case p.char == '{' && from < 0:
			from = i
		case from >= 0 && (p.char == ',' || p.char == '.' && pieces[i-1] == p):
			listed = true
		case p.char == '}' && listed:
			to = i + 1
		}
	}
	if to == 0 {
		return 0, 0
	}
	return from, to
}

// acrossCases matches a sequence such as {Z..a}, which passes through a backquote.
var acrossCases = regexp.MustCompile(`[A-Z]\.\.[a-z]|[a-z]\.\.[A-Z]`)

// checkBraces refuses braces that could put an expansion together, as {$,}{x@P} does.
func (s *scanner) checkBraces(w *syntax.Word, pieces []piece) {
	builds := acrossCases.MatchString(strings.ReplaceAll(s.source(w), continuation, ""))
	for _, p := range pieces {
		builds = builds || p == piece{'$', true}
	}
	if builds {
		s.opaque(s.source(w), "its braces could put an expansion together")
	}
}

// spell writes pieces as text and as a glob. Those from one index to another are a brace expansion.
func spell(pieces []piece, from, to int) (text, glob string, repeats bool) {
	var textBuffer, globBuffer [64]byte
	plain, pattern := textBuffer[:0], globBuffer[:0]
	lastBracket := -1
	for i, p := range pieces {
		if p == (piece{']', true}) {
			lastBracket = i
		}
	}
	inBrackets := false
	for i, p := range pieces {
		inBraces := i >= from && i < to
		inBrackets = i <= lastBracket && (inBrackets || p == piece{'[', true})
		wild := inBraces || inBrackets || p.bare && (p.char == '*' || p.char == '?')
		repeats = repeats || wild
		if !wild && p.char != jobctx.AnyText[0] {
			plain = append(plain, p.char)
		} else if len(plain) == 0 || plain[len(plain)-1] != jobctx.AnyText[0] {
			plain = append(plain, jobctx.AnyText[0])
		}
		switch {
		case inBraces || inBrackets:
			if len(pattern) == 0 || pattern[len(pattern)-1] != '*' {
				pattern = append(pattern, '*')
			}
		case !wild && strings.IndexByte(`*?[\`, p.char) >= 0:
			pattern = append(pattern, '\\', p.char)
		default:
			pattern = append(pattern, p.char)
		}
	}
	if repeats {
		glob = string(pattern)
	}
	return string(plain), glob, repeats
}

// expand scans whatever expanding a word could run or assign.
func (s *scanner) expand(w *syntax.Word, in quoting) {
	if w != nil {
		s.expandParts(w.Parts, in)
	}
}

func (s *scanner) expandParts(parts []syntax.WordPart, in quoting) {
	const whyQuotes = "bash may expand what looks quoted or literal here"
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if hidesExpansion(part.Value, in) || in&operand != 0 && strings.Count(part.Value, "'")%2 != 0 {
				s.opaque(s.source(part), whyQuotes)
			}
		case *syntax.SglQuoted:
			if part.Dollar {
				s.bashOnly(part)
			}
			if text := unquote(part); in&operand != 0 &&
				(strings.ContainsAny(text, "$`}\"'\\(") || text == jobctx.AnyText) {
				s.opaque(s.source(part), whyQuotes)
			}
		case *syntax.DblQuoted:
			if part.Dollar {
				s.opaque(s.source(part), "bash expands the translation of $\"…\"")
			}
			s.expandParts(part.Parts, in|quoted)
		case *syntax.ParamExp:
			s.parameter(part, in)
		case *syntax.ArithmExp:
			if part.Bracket {
				s.bashOnly(part)
			}
			s.arithmetic(part.X)
		case *syntax.CmdSubst:
			if part.Backquotes {
				s.checkBackquotes(part)
			} else if part.TempFile || part.ReplyVar {
				s.opaque(s.source(part), "versions of bash read this differently")
			}
			s.subshell(func() { s.stmts(part.Stmts) })
		case *syntax.ProcSubst:
			s.subshell(func() { s.stmts(part.Stmts) })
		default:
			s.opaque(s.source(part), "an extended glob can hide a command")
		}
	}
}

func (s *scanner) parameter(exp *syntax.ParamExp, in quoting) {
	if exp.Param == nil || exp.Excl && exp.Names == 0 &&
		(!wholeArray(exp.Index) || exp.Exp != nil || exp.Slice != nil || exp.Repl != nil) {
		s.opaque(s.source(exp), whySubscript)
		return
	}
	s.subscript(exp.Index)
	if exp.Slice != nil {
		s.arithmetic(exp.Slice.Offset)
		s.arithmetic(exp.Slice.Length)
	}
	if exp.Repl != nil {
		s.expand(exp.Repl.Orig, in|operand)
		s.expand(exp.Repl.With, in|operand)
	}
	if exp.Exp == nil {
		return
	}
	op, word := exp.Exp.Op, exp.Exp.Word
	s.expand(word, in|operand)
	if op == syntax.OtherParamOps &&
		(word == nil || len(word.Lit()) != 1 || !strings.Contains("QEAaUuLKk", word.Lit())) {
		s.opaque(s.source(exp), "it expands a value as a prompt, which can run commands")
	}
	if op == syntax.AssignUnset || op == syntax.AssignUnsetOrNull {
		s.assign(exp.Param.Value, arg{text: jobctx.AnyText, node: word}, s.source(exp))
		if exp.Index != nil {
			s.note(exp.Param.Value, isArray)
		}
	}
}
