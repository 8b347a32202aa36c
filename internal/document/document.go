// Package document reads a YAML or JSON file, as people save them, into a tree
// of text, lists and maps that remember their lines. Aliases and merge keys are
// resolved, scalars stay as they were written, and the tree's size is bounded.
package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes bounds a file, and what its aliases expand to.
const MaxBytes = 1 << 20

const (
	maxLevels   = 32
	maxKeys     = 2000   // in one map
	maxItems    = 25_000 // in one list
	maxEmpties  = 2000
	maxComments = 50_000
	maxValues   = 200_000
)

// A Kind is one of the three shapes of a Node.
type Kind int

// The kinds of node.
const (
	Scalar Kind = iota
	List
	Map
)

// A Node is a value in a file. Aliases share nodes, so none may be changed.
type Node struct {
	Kind Kind
	Line int
	// Text is a scalar as it was written, less its quotes.
	Text string
	// Quoted is set for a scalar that is text whatever it looks like.
	Quoted bool
	Items  []*Node
	Pairs  []Pair

	// size and levels measure the node with its aliases expanded.
	size, levels int
}

// A Pair is one entry of a map.
type Pair struct {
	Key   string
	Line  int
	Value *Node
}

// Empty reports whether nothing at all was written.
func (n *Node) Empty() bool { return n.Kind == Scalar && !n.Quoted && n.Text == "" }

// Null reports whether the node is empty or spells YAML's null.
func (n *Node) Null() bool {
	return n.Kind == Scalar && !n.Quoted && (n.Text == "" || n.Text == "~" || strings.EqualFold(n.Text, "null"))
}

// Get returns the entry of a map with a key.
func (n *Node) Get(key string) (Pair, bool) {
	for _, pair := range n.Pairs {
		if pair.Key == key {
			return pair, true
		}
	}
	return Pair{}, false
}

// An Error says why a file cannot be read. Key may be empty.
type Error struct {
	Line         int
	Key, Message string
}

func errorAt(line int, format string, args ...any) *Error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

// Parse reads one document. An empty file gives an empty node.
func Parse(data []byte) (*Node, *Error) {
	text, err := Decode(data)
	if err != nil {
		return nil, err
	}
	for i, r := range text {
		if _, width := utf8.DecodeRuneInString(text[i:]); r == utf8.RuneError && width == 1 {
			return nil, errorAt(lineAt(text, i), "this is not UTF-8 or UTF-16 text: save the file as UTF-8")
		}
		if r < ' ' && r != '\n' && r != '\t' || reveal(r) != r {
			return nil, errorAt(lineAt(text, i),
				"there is a control character (%U): remove it, or escape it within double quotes", r)
		}
	}
	if strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(text)) {
		return parseJSON(text)
	}
	return parseYAML(text)
}

// Decode returns a file's text with no byte-order mark, and with "\n" for every kind of line ending.
func Decode(data []byte) (string, *Error) {
	if len(data) > MaxBytes {
		return "", errorAt(1, "the file is over the limit of 1 MiB: split it, or move long text into files of its own")
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	text := string(decoded)
	if err != nil || strings.HasSuffix(text, "\ufffd") && !bytes.HasSuffix(data, []byte("\ufffd")) {
		return "", errorAt(1, "the file starts as UTF-16 but is cut short: save it as UTF-8")
	}
	if strings.ContainsRune(text[:min(len(text), 2)], 0) {
		return "", errorAt(1, "this looks like UTF-16 with no byte-order mark: save the file as UTF-8")
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), nil
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

func scalar(text string, quoted bool, line int) *Node {
	return &Node{Line: line, Text: text, Quoted: quoted, size: 1 + len(text)}
}

func collection(kind Kind, line int) *Node { return &Node{Kind: kind, Line: line, size: 1, levels: 1} }

// grow counts a child towards a collection's limits.
func (n *Node) grow(child *Node, key string, line int) *Error {
	n.size += len(key) + child.size
	n.levels = max(n.levels, child.levels+1)
	switch {
	case n.size > MaxBytes:
		return tooBig(line)
	case n.levels > maxLevels:
		return tooDeep(line)
	case len(n.Pairs) > maxKeys:
		return tooManyKeys(line)
	}
	return nil
}

// keyLines finds a key that one map repeats.
type keyLines map[string]int

func (seen keyLines) add(key string, line int) *Error {
	if first, repeated := seen[key]; repeated {
		return &Error{line, key, fmt.Sprintf("this key is repeated, and was first given on line %d: keep one", first)}
	}
	seen[key] = line
	return nil
}

func tooBig(line int) *Error {
	return errorAt(line, "with its aliases expanded, the file is over the limit of 1 MiB: use fewer")
}

func tooDeep(line int) *Error {
	return errorAt(line, "this is nested deeper than the limit of %d levels: flatten it", maxLevels)
}

func tooManyKeys(line int) *Error {
	return errorAt(line, "this map is over the limit of 2,000 keys: split it")
}

func tooManyValues(line int) *Error {
	return errorAt(line, "the file has more values than the limits of 1,000 steps and 10,000 "+
		"rules leave room for: split it")
}
