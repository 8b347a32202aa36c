package document

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

// A yamlReader turns the parser's nodes into ours.
type yamlReader struct {
	lines []string
	// text is the file by characters, as the parser counts columns, and starts has where each line starts in it.
	text     []rune
	starts   []int
	anchored map[*yaml.Node]*Node
	// expanded counts the bytes that aliases have stood for.
	expanded        int
	values, empties int
}

// maxLookahead is how many characters of a value's start are searched for an anchor and a tag.
const maxLookahead = 1000

var (
	knownTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!map", "!!seq"}
	// version finds the directive that names a version of YAML. The parser would refuse any but 1.1.
	version = regexp.MustCompile(`\A((?:\s*#.*\n)*\s*)%YAML`)
	comment = regexp.MustCompile(`(?m)^\s*#`)
	// shellStart finds an anchor with no proper name, or a tag with none, which may follow an anchor and comments.
	shellStart = regexp.MustCompile(`^(&[^\w.-]|(&\S+\s+(#.*\s+)*)?!(<!>)?(\s|$))`)
)

func parseYAML(text string) (*Node, *Error) {
	r := yamlReader{lines: strings.Split(text, "\n"), anchored: map[*yaml.Node]*Node{}}
	r.text, r.starts = []rune(text), []int{0}
	for i, c := range r.text {
		if c == '\n' {
			r.starts = append(r.starts, i+1)
		}
	}
	if found := comment.FindAllStringIndex(text, maxComments+1); len(found) > maxComments {
		const why = "the file is over the limit of 50,000 comments: remove some"
		return nil, errorAt(lineAt(text, found[maxComments][1]), why)
	}
	source := strings.Map(hide, version.ReplaceAllString(text, "$1#"))
	limits := loaderlimits.New(loaderlimits.DepthValue(maxLevels))
	loader, err := yaml.NewLoader(strings.NewReader(source), yaml.WithPlugin(limits))
	root := scalar("", false, 1)
	for err == nil {
		var doc yaml.Node
		err = loader.Load(&doc)
		if err != nil {
			break
		}
		body, fault := r.node(doc.Content[0], 1)
		switch {
		case fault != nil:
			return nil, fault
		case root.Empty():
			root = body
		case !body.Empty():
			const why = "a second document starts here, and a file holds only one: move it to a file of its own"
			return nil, errorAt(body.Line, why)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, r.syntaxError(err)
	}
	return root, nil
}

// startsLikeShell reports whether the parser has dropped the start of a value without a trace,
// as it does the first word of `! grep a b` or of `&> log make`.
func (r *yamlReader) startsLikeShell(n *yaml.Node) bool {
	if n.Line > len(r.starts) {
		return false
	}
	rest := r.text[min(r.starts[n.Line-1]+n.Column-1, len(r.text)):]
	if len(rest) == 0 || rest[0] != '!' && rest[0] != '&' {
		return false
	}
	return shellStart.MatchString(string(rest[:min(len(rest), maxLookahead)]))
}

// The parser follows YAML 1.1, which refuses some characters and ends a line at others that editors show within one.
// They pass through it as private-use characters, this much higher.
const hiddenOffset = 0x10D000

func needsHiding(c rune) bool { return c >= 0x7F && c <= 0x9F || c == '\u2028' || c == '\u2029' }

func hide(c rune) rune {
	if needsHiding(c) {
		return c + hiddenOffset
	}
	return c
}

func reveal(c rune) rune {
	if needsHiding(c - hiddenOffset) {
		return c - hiddenOffset
	}
	return c
}

// node converts a value. One that was left out is given the line of its key.
func (r *yamlReader) node(from *yaml.Node, line int) (n *Node, err *Error) {
	r.values++
	tagged := from.Style&yaml.TaggedStyle != 0
	switch {
	case r.values > maxValues || r.empties > maxEmpties ||
		len(from.Content) > maxItems && from.Kind == yaml.SequenceNode:
		return nil, tooManyValues(from.Line)
	case tagged && !slices.Contains(knownTags, from.Tag), r.startsLikeShell(from):
		return nil, r.explain(from.Line, whyTag)
	case from.Kind == yaml.AliasNode:
		return r.alias(from)
	case from.Kind == yaml.MappingNode:
		n, err = r.mapping(from)
	case from.Kind == yaml.SequenceNode:
		n, err = r.sequence(from.Content, from.Line)
	case from.Value == "" && from.Style == 0:
		r.empties++
		n = scalar("", false, line)
	default:
		quoted := from.Style&^yaml.TaggedStyle != 0 || tagged && from.Tag == "!!str"
		n = scalar(strings.Map(reveal, from.Value), quoted, from.Line)
	}
	if from.Anchor != "" {
		r.anchored[from] = n
	}
	return n, err
}

func (r *yamlReader) alias(from *yaml.Node) (*Node, *Error) {
	n := r.anchored[from.Alias]
	if n == nil {
		return nil, r.explain(from.Line, fmt.Sprintf(whyAlias, from.Value))
	}
	r.expanded += n.size
	if r.expanded > MaxBytes {
		return nil, tooBig(from.Line)
	}
	return n, nil
}

func (r *yamlReader) sequence(values []*yaml.Node, line int) (*Node, *Error) {
	list := collection(List, line)
	for _, value := range values {
		item, err := r.node(value, value.Line)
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

// separate reads {a:b} as people mean it, where YAML sees a key with no value. It fails if b is more than plain text.
func separate(key, value *yaml.Node) bool {
	name, text, found := strings.Cut(key.Value, ":")
	if !found || key.Style != 0 || value.Kind != yaml.ScalarNode || value.Style != 0 || value.Value != "" {
		return true
	}
	key.Value, value.Value = name, text
	return strings.IndexAny(text, `"'&*!`) != 0
}

// mapping converts a map. Its own keys win over merged ones, and of those the first.
func (r *yamlReader) mapping(from *yaml.Node) (*Node, *Error) {
	entries, line := from.Content, from.Line
	n, seen := collection(Map, line), keyLines{}
	if len(entries) > 2*maxKeys {
		return nil, tooManyKeys(entries[2*maxKeys].Line)
	}
	var own, merged []Pair
	for entry := range slices.Chunk(entries, 2) {
		if from.Style&yaml.FlowStyle != 0 && !separate(entry[0], entry[1]) {
			return nil, errorAt(entry[0].Line, whyUnspaced)
		}
		key, err := r.node(entry[0], line)
		if err != nil {
			return nil, err
		}
		if key.Kind != Scalar {
			return nil, r.explain(key.Line, "a key must be text")
		}
		if err := seen.add(key.Text, key.Line); err != nil {
			return nil, err
		}
		value, err := r.node(entry[1], key.Line)
		if err != nil {
			return nil, err
		}
		if key.Text != "<<" || key.Quoted {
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
