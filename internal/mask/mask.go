// Package mask hides secrets and credential-like values in text, streams and JSON.
package mask

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// Hidden is what stands in for a masked value.
const Hidden = "***"

// minDerived is the shortest encoded form worth hiding: shorter ones turn up by chance.
const minDerived = 6

// A Masker hides a fixed set of values. The nil Masker hides none.
type Masker struct{ needles []string }

// With returns a Masker that also hides values, and their base64, URL and JSON forms.
func (m *Masker) With(values ...string) *Masker {
	if len(values) == 0 {
		return m
	}
	var needles []string
	if m != nil {
		needles = slices.Clone(m.needles)
	}
	for _, value := range values {
		if value == "" {
			continue
		}
		needles = append(needles, value)
		for _, form := range derived(value) {
			if len(form) >= minDerived {
				needles = append(needles, form)
			}
		}
	}
	slices.Sort(needles)
	return &Masker{slices.Compact(needles)}
}

func derived(value string) []string {
	quoted, _ := json.Marshal(value) // a string always encodes
	query := url.QueryEscape(value)
	forms := []string{
		query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(value), lowerEscapes(query),
		string(quoted[1 : len(quoted)-1]), strings.TrimSpace(value),
	}
	for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		forms = append(forms, enc.EncodeToString([]byte(value)), enc.EncodeToString([]byte(value+"\n")))
		// Inside longer data the value may start at any of three offsets. Its
		// first and last characters then depend on its neighbours.
		for offset, skip := range []int{0, 2, 3} {
			text := enc.EncodeToString(append(make([]byte, offset), value...))
			end := (offset + len(value)) * 8 / 6
			if skip < end {
				forms = append(forms, text[skip:end])
			}
		}
	}
	whole := base64.StdEncoding.EncodeToString([]byte(value))
	for _, width := range []int{76, 64} { // as base64 and openssl wrap it
		for line := range slices.Chunk([]byte(whole[:len(value)*8/6]), width) {
			forms = append(forms, string(line))
		}
	}
	return forms
}

func lowerEscapes(text string) string {
	out := []byte(text)
	for i := range out {
		if out[i] == '%' && i+2 < len(out) {
			copy(out[i+1:], strings.ToLower(text[i+1:i+3]))
		}
	}
	return string(out)
}

// Holds reports whether text contains one of the values, in any form.
func (m *Masker) Holds(text string) bool {
	return m != nil && slices.ContainsFunc(m.needles, func(n string) bool { return strings.Contains(text, n) })
}

// Text returns text with the values hidden.
func (m *Masker) Text(text string) string {
	if !m.Holds(text) {
		return text
	}
	return render(text, m.spans(text))
}

// A span is a run of text to hide.
type span struct{ start, end int }

// spans finds every occurrence and merges those that overlap, so that no tail of one value survives another.
func (m *Masker) spans(text string) []span {
	var found []span
	for _, needle := range m.needles {
		for from := 0; ; {
			i := strings.Index(text[from:], needle)
			if i < 0 {
				break
			}
			found = append(found, span{from + i, from + i + len(needle)})
			from += i + 1
		}
	}
	slices.SortFunc(found, func(a, b span) int { return a.start - b.start })
	merged := found[:0]
	for _, s := range found {
		if last := len(merged) - 1; last >= 0 && s.start < merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func render(text string, spans []span) string {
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
