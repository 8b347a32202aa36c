package document

import (
	"slices"
	"strings"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

// The parser's time and memory grow with the square of a file's depth, of a
// map's keys and of the values left empty. So limits are checked on tokens first.

const (
	maxEmpty    = 2000
	maxComments = 50_000
	// maxRun bounds the tokens between two separators. A valid file has a few, and the brackets that close its levels.
	maxRun = 100
	// maxPathBytes bounds the paths, such as $.steps[0].with, that the parser keeps for every node.
	maxPathBytes = 16 << 20
)

var knownTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!map", "!!seq"}

// tokenize looks at the start of a long file first, so that most refusals cost little.
func (r *yamlReader) tokenize(text string) (token.Tokens, *Error) {
	for size := 4 << 10; size*2 < len(text); size *= 4 {
		if err := checkLimits(lexer.Tokenize(text[:size])); err != nil {
			return nil, err
		}
	}
	tokens := lexer.Tokenize(text)
	if err := checkLimits(tokens); err != nil {
		return nil, err
	}
	if line := badEscape(text, tokens); line > 0 {
		return nil, r.fault(line, whyBackslash)
	}
	tokens = slices.DeleteFunc(tokens, func(t *token.Token) bool { return t.Type == token.CommentType })
	return r.oneDocument(tokens)
}

// oneDocument refuses what the parser would accept and misread, and drops the marks around a document.
func (r *yamlReader) oneDocument(tokens token.Tokens) (kept token.Tokens, _ *Error) {
	ended, flow, directive := false, 0, 0
	for _, t := range tokens {
		line := t.Position.Line
		switch {
		case t.Type == token.DirectiveType && len(kept) == 0 && strings.HasPrefix(r.line(line), "%YAML"), line == directive:
			directive = line
			continue
		case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
			ended = len(kept) > 0
			continue
		case ended:
			return nil, &Error{Line: line, Message: "a second document starts here, and a file holds only one: move it to a file of its own"}
		case t.Type == token.TagType && !slices.Contains(knownTags, t.Value):
			return nil, r.explain(line, "a value that starts with ! is a tag; put it in quotes")
		case opensFlow(t):
			flow++
		case closesFlow(t):
			flow--
		case flow == 0 && (t.Type == token.MappingValueType || t.Type == token.SequenceEntryType):
			if strings.HasPrefix(strings.TrimLeft(r.line(line), " "), "\t") {
				return nil, r.explain(line, whyTabs)
			}
		}
		kept = append(kept, t)
	}
	return kept, nil
}

func opensFlow(t *token.Token) bool {
	return t.Type == token.SequenceStartType || t.Type == token.MappingStartType
}

func closesFlow(t *token.Token) bool {
	return t.Type == token.SequenceEndType || t.Type == token.MappingEndType
}

// A level is a collection that is open at some token.
type level struct {
	// indent orders block collections: twice the column, and one more for a list, which may stand level with its key.
	indent     int
	flow, keys bool
	entries    int
	// outerPath and path are the lengths of the paths to the collection and to its current entry.
	outerPath, path int
}

func checkLimits(tokens token.Tokens) *Error {
	open := []level{{indent: -1}}
	count, empty, pathBytes, comments, run := 0, 0, 0, 0, 0
	var previous *token.Token
	for _, t := range tokens {
		if t.Type == token.CommentType {
			if comments++; comments > maxComments {
				return &Error{Line: t.Position.Line, Message: "the file is over the limit of 50,000 comments: remove some"}
			}
			continue
		}
		line, top := t.Position.Line, &open[len(open)-1]
		keyed := t.Type == token.MappingValueType && previous != nil
		switch {
		case opensFlow(t):
			open = append(open, level{flow: true, keys: t.Type == token.MappingStartType, outerPath: top.path, path: top.path})
		case top.flow && closesFlow(t):
			open = open[:len(open)-1]
		case top.flow && t.Type == token.CollectEntryType:
			top.entries++
		case !top.flow && (keyed || t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType):
			indent := 2*t.Position.Column + 1
			if keyed {
				indent = 2 * previous.Position.Column
			}
			for top.indent > indent {
				open = open[:len(open)-1]
				top = &open[len(open)-1]
			}
			if top.indent < indent {
				open = append(open, level{indent: indent, keys: t.Type != token.SequenceEntryType, outerPath: top.path, path: top.path})
			} else if previous.Type == token.SequenceEntryType || previous.Type == token.MappingValueType {
				empty++
			}
			open[len(open)-1].entries++
		}
		if top = &open[len(open)-1]; keyed {
			top.path = top.outerPath + len(previous.Value)
		}
		count, pathBytes, previous = count+1, pathBytes+top.path, t
		if run++; keyed || opensFlow(t) || t.Type == token.SequenceEntryType || t.Type == token.CollectEntryType {
			run = 0
		}
		switch {
		case run > maxRun:
			return &Error{Line: line, Message: "this is not valid YAML: anchors, tags or values follow one another with no key, \"- \" or comma between them"}
		case len(open) > maxLevels+1:
			return tooDeep(line)
		case top.keys && top.entries > maxKeys:
			return tooManyKeys(line)
		case count > maxTokens || empty > maxEmpty || pathBytes > maxPathBytes || top.entries > maxTokens/8:
			return tooManyValues(line)
		}
	}
	return nil
}
