// Package mask hides secrets and credential-like values in text, streams and JSON.
package mask

import (
	"encoding/base64"
	"slices"
	"strings"
)

// Hidden is what stands in for a masked value.
const Hidden = "***"

// A part of a value is hidden only from these lengths on, since shorter text turns up by chance.
const (
	minDerived = 6
	minLine    = 12
)

// A Masker hides a fixed set of values. The nil Masker hides none.
type Masker struct {
	needles []needle
	// starts has the needles whose match can begin with each byte.
	starts [256][]needle
}

// With returns a Masker that also hides values, each long line of one, and their base64, URL and JSON forms.
func (m *Masker) With(values ...string) *Masker {
	var needles []needle
	if m != nil {
		needles = slices.Clone(m.needles)
	}
	before := len(needles)
	for _, value := range values {
		for _, n := range forms(value) {
			if n.text != "" && !slices.Contains(needles, n) {
				needles = append(needles, n)
			}
		}
	}
	if len(needles) == before {
		return m
	}
	m = &Masker{needles: needles}
	for _, n := range needles {
		for _, first := range n.firstBytes() {
			m.starts[first] = append(m.starts[first], n)
		}
	}
	return m
}

func forms(value string) []needle {
	needles := []needle{{text: strings.TrimSpace(value)}}
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		if len(line) >= minLine {
			needles = append(needles, needle{text: line})
		}
	}
	encoded := func(text string) {
		if len(text) >= minDerived {
			needles = append(needles, needle{text, true})
		}
	}
	for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		encoded(enc.EncodeToString([]byte(value)))
		encoded(enc.EncodeToString([]byte(value + "\n")))
		// Inside longer data the value may start at any of three offsets. Its
		// first and last characters then depend on its neighbours.
		for offset, skip := range []int{0, 2, 3} {
			end := (offset + len(value)) * 8 / 6
			encoded(enc.EncodeToString(append(make([]byte, offset), value...))[min(skip, end):end])
		}
	}
	return needles
}

// Holds reports whether text contains one of the values, in any form.
func (m *Masker) Holds(text string) bool {
	spans, _ := m.scan(text, false)
	return len(spans) > 0
}

// Text returns text with the values hidden.
func (m *Masker) Text(text string) string {
	spans, _ := m.scan(text, false)
	return render(text, spans)
}

// A span is a run of text to hide.
type span struct{ start, end int }

// scan finds every occurrence, and merges those that overlap so that no tail of
// one value survives another. Open is where the earliest that more text could
// complete begins. Wrapped says that the text may end inside wrapped base64.
func (m *Masker) scan(text string, wrapped bool) (spans []span, open int) {
	open = len(text)
	if m == nil {
		return nil, open
	}
	for i := range len(text) {
		for _, n := range m.starts[text[i]] {
			length, unfinished := n.match(text[i:])
			if unfinished && (wrapped || !n.base64 || text[len(text)-1] != '\n') {
				open = min(open, i)
			}
			switch last := len(spans) - 1; {
			case length == 0:
			case last >= 0 && i < spans[last].end:
				spans[last].end = max(spans[last].end, i+length)
			default:
				spans = append(spans, span{i, i + length})
			}
		}
	}
	return spans, open
}

// before moves a cut back until it splits no span, and returns it with the spans that come before it.
func before(spans []span, cut int) ([]span, int) {
	for last := len(spans) - 1; last >= 0 && spans[last].end > cut; last-- {
		cut, spans = min(cut, spans[last].start), spans[:last]
	}
	return spans, cut
}

func render(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	at := 0
	for _, s := range spans {
		out.WriteString(text[at:s.start])
		out.WriteString(Hidden)
		at = s.end
	}
	out.WriteString(text[at:])
	return out.String()
}
