package document

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

type yamlReader struct {
	lines   []string
	anchors map[string]*Node
	// expanded counts the bytes that aliases have stood for.
	expanded int
	hidTabs  bool
}

func parseYAML(text string) (root *Node, failure *Error) {
	defer func() {
		if cause := recover(); cause != nil {
			root, failure = nil, &Error{Line: 1, Message: fmt.Sprintf("this is not valid YAML: %v", cause)}
		}
	}()
	r := yamlReader{lines: strings.Split(text, "\n"), anchors: map[string]*Node{}}
	tokens, failure := r.tokenize(r.hideTabs(text))
	if failure != nil {
		return nil, failure
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		if at, ok := errors.AsType[yaml.Error](err); ok && at.GetToken() != nil {
			return nil, r.explain(at.GetToken().Position.Line, at.GetMessage())
		}
		return nil, r.explain(1, err.Error())
	}
	for _, doc := range file.Docs {
		if doc.Body != nil && doc.Body.Type() != ast.DirectiveType {
			return r.node(doc.Body, 1)
		}
	}
	return scalar("", false, 1), nil
}

var (
	keyOfLine   = regexp.MustCompile(`^[\s-]*([\w.-]+):\s`)
	gluedKey    = regexp.MustCompile(`^[\s-]*([\w.-]+:|-)\x{a0}`)
	unspacedKey = regexp.MustCompile(`^[\s-]*[a-z_]+:([^\s/]|/[^/])`)
	// traps are the usual reasons why a line is not the YAML that it was meant to be.
	traps = []struct {
		line  *regexp.Regexp
		cause string
	}{
		{regexp.MustCompile(`^ *\t`), whyTabs},
		{regexp.MustCompile(`^[\s\x{a0}]*\x{a0}`), "this line is indented with no-break spaces: use plain spaces"},
		{regexp.MustCompile("^```"), "this line is a Markdown fence: remove it, and the one at the end"},
		{regexp.MustCompile(`(:\s+|-\s+|[\[,]\s*)\*([^\w]|$)`), `to YAML, a value that starts with * is an alias: put it in quotes, as in "*/5 * * * *"`},
		{regexp.MustCompile("(:\\s+|-\\s+|[\\[,]\\s*)[@`%]"), "YAML lets no value start with @, ` or %: put it in quotes, as in \"@daily\""},
		{regexp.MustCompile(`:\s+(&\W|[>|][^-+\d\s]|[>|]\s+[^\s#])`), "to YAML, a value that starts with &, > or | is not text: put it in quotes"},
		{regexp.MustCompile(`[\[{][^"']*\$\{\{`), "within { } or [ ], a value that holds ${{ }} needs quotes"},
		{regexp.MustCompile(`^[\s-]*[\w-]+:\s+[^\s"'\[{].*:(\s|$)`), `a value that holds ": " needs quotes, or a block that starts with |`},
		{regexp.MustCompile(`^[\s-]*[\w-]+:\s+(\[.*\]|\{.*\}|".*"|'.*')\s*[^\s#,\]}]`), "a value that only starts with a bracket or a quote needs quotes around all of it, or a block that starts with |"},
	}
)

const whyTabs = "this line is indented with a tab, which YAML forbids: use spaces"

func (r *yamlReader) line(number int) string {
	if number < 1 || number > len(r.lines) {
		return ""
	}
	return r.lines[number-1]
}

// explain turns the parser's complaint about a line into its likely cause.
func (r *yamlReader) explain(line int, complaint string) *Error {
	line = max(1, min(line, len(r.lines)))
	for i, text := range r.lines[:line] { // the parser notices this one only some lines on
		if gluedKey.MatchString(text) {
			return &Error{Line: i + 1, Message: "this line has a no-break space where YAML needs a plain one"}
		}
	}
	for _, trap := range traps {
		if trap.line.MatchString(r.line(line)) {
			return r.fault(line, trap.cause)
		}
	}
	if fault := r.shallowBlock(line); fault != nil {
		return fault
	}
	for _, at := range []int{line, line - 1} { // such a line is text, which runs on into the next
		if unspacedKey.MatchString(r.line(at)) {
			return &Error{Line: at, Message: "a key needs a space after its colon"}
		}
	}
	return r.fault(line, fmt.Sprintf("this is not valid YAML: %.200s", complaint))
}

// fault returns an error about a line, with the key that the line starts with.
func (r *yamlReader) fault(line int, message string) *Error {
	failure := &Error{Line: line, Message: message}
	if key := keyOfLine.FindStringSubmatch(r.line(line)); key != nil {
		failure.Key = key[1]
	}
	return failure
}

// node converts a value. One that was left out is given the line of its key.
func (r *yamlReader) node(from ast.Node, line int) (*Node, *Error) {
	if from == nil || from.GetToken() == nil || from.GetToken().Type == token.ImplicitNullType {
		return scalar("", false, line), nil
	}
	at := from.GetToken()
	line = max(1, at.Position.Line)
	switch from := from.(type) {
	case *ast.MappingNode:
		return r.mapping(from.Values, line)
	case *ast.MappingValueNode:
		return r.mapping([]*ast.MappingValueNode{from}, line)
	case *ast.MappingKeyNode:
		return r.node(from.Value, line)
	case *ast.SequenceNode:
		return r.sequence(from.Values, line)
	case *ast.LiteralNode:
		return scalar(r.restoreTabs(from.Value.Value), true, line), nil
	case *ast.AnchorNode:
		name := from.Name.GetToken().Value
		delete(r.anchors, name)
		n, err := r.node(from.Value, line)
		r.anchors[name] = n
		return n, err
	case *ast.AliasNode:
		name := from.Value.GetToken().Value
		n := r.anchors[name]
		if n == nil {
			return nil, r.explain(line, fmt.Sprintf("no anchor &%s is complete before the alias *%[1]s; if it is text, put it in quotes", name))
		}
		if r.expanded += n.size; r.expanded > MaxBytes {
			return nil, tooBig(line)
		}
		return n, nil
	case *ast.TagNode:
		n, err := r.node(from.Value, line)
		if err == nil && at.Value == "!!str" && n.Kind == Scalar {
			return scalar(n.Text, true, line), nil
		}
		return n, err
	default:
		return scalar(r.restoreTabs(at.Value), at.Type == token.SingleQuoteType || at.Type == token.DoubleQuoteType, line), nil
	}
}

func (r *yamlReader) sequence(values []ast.Node, line int) (*Node, *Error) {
	list := collection(List, line)
	for _, value := range values {
		item, err := r.node(value, line)
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, item)
		if err := list.grow(item, "", line); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// mapping converts a map. Its own keys win over merged ones, and of those the first.
func (r *yamlReader) mapping(entries []*ast.MappingValueNode, line int) (*Node, *Error) {
	n, seen := collection(Map, line), keyLines{}
	var own, merged []Pair
	for _, entry := range entries {
		key, err := r.node(entry.Key, line)
		if err != nil {
			return nil, err
		}
		if key.Kind != Scalar {
			return nil, r.explain(key.Line, "a key must be text")
		}
		if err := seen.add(key.Text, key.Line); err != nil {
			return nil, err
		}
		value, err := r.node(entry.Value, key.Line)
		if err != nil {
			return nil, err
		}
		if !entry.Key.IsMergeKey() {
			own = append(own, Pair{key.Text, key.Line, value})
			continue
		}
		sources := value.Items
		if value.Kind != List {
			sources = []*Node{value}
		}
		for _, source := range sources {
			if source.Kind != Map {
				return nil, &Error{key.Line, "<<", "a merge key takes a map or a list of maps"}
			}
			merged = append(merged, source.Pairs...)
		}
	}
	for _, pair := range merged {
		if _, taken := seen[pair.Key]; !taken {
			seen[pair.Key], own = pair.Line, append(own, pair)
		}
	}
	for _, pair := range own {
		n.Pairs = append(n.Pairs, pair)
		if err := n.grow(pair.Value, pair.Key, pair.Line); err != nil {
			return nil, err
		}
	}
	return n, nil
}
