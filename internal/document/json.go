package document

import (
	"encoding/json"
	"fmt"
	"strings"
)

// A jsonReader reads valid JSON, whose tabs and escapes the YAML parser would stumble on.
type jsonReader struct {
	text                 string
	decoder              *json.Decoder
	offset, line, tokens int
}

func parseJSON(text string) (*Node, *Error) {
	r := jsonReader{text: text, decoder: json.NewDecoder(strings.NewReader(text)), line: 1}
	r.decoder.UseNumber()
	return r.value(1)
}

func (r *jsonReader) next() (json.Token, *Error) {
	token, err := r.decoder.Token()
	offset := int(r.decoder.InputOffset())
	r.line += strings.Count(r.text[r.offset:offset], "\n")
	r.offset = offset
	if err != nil {
		return nil, errorAt(r.line, "%v", err)
	}
	r.tokens++
	if r.tokens > maxValues {
		return nil, tooManyValues(r.line)
	}
	return token, nil
}

func (r *jsonReader) value(level int) (*Node, *Error) {
	token, err := r.next()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case nil:
		return scalar("", false, r.line), nil
	case string:
		return scalar(token, true, r.line), nil
	case json.Delim:
		if level > maxLevels {
			return nil, tooDeep(r.line)
		}
		if token == '[' {
			return r.members(collection(List, r.line), level)
		}
		return r.members(collection(Map, r.line), level)
	default:
		return scalar(fmt.Sprint(token), false, r.line), nil
	}
}

func (r *jsonReader) members(n *Node, level int) (*Node, *Error) {
	seen := keyLines{}
	for r.decoder.More() {
		member, err := r.value(level + 1)
		if err != nil {
			return nil, err
		}
		if n.Kind == List {
			n.Items = append(n.Items, member)
			continue
		}
		if err := seen.add(member.Text, member.Line); err != nil {
			return nil, err
		}
		value, err := r.value(level + 1)
		if err != nil {
			return nil, err
		}
		n.Pairs = append(n.Pairs, Pair{member.Text, member.Line, value})
		if len(n.Pairs) > maxKeys {
			return nil, tooManyKeys(member.Line)
		}
	}
	_, err := r.next()
	return n, err
}
