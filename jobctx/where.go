package jobctx

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
)

// A Where narrows a rule to the calls whose parameters all match patterns. It is kept as the text of a JSON object,
// so that rules can be compared. The zero value narrows nothing.
type Where string

// NewWhere takes patterns by the names of parameters. "a.b" names a nested one.
func NewWhere(patterns map[string]string) Where {
	if len(patterns) == 0 {
		return ""
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(patterns) // text always encodes
	return Where(strings.TrimSpace(text.String()))
}

// Patterns returns them by name. It is nil for a Where that NewWhere did not make.
func (w Where) Patterns() (patterns map[string]string) {
	if json.Unmarshal([]byte(w), &patterns) != nil {
		return nil
	}
	return patterns
}

// MarshalJSON writes the object.
func (w Where) MarshalJSON() ([]byte, error) { return json.Marshal(w.Patterns()) }

// UnmarshalJSON reads an object of patterns.
func (w *Where) UnmarshalJSON(data []byte) error {
	var patterns map[string]string
	err := json.Unmarshal(data, &patterns)
	*w = NewWhere(patterns)
	return err
}

// Match reports whether parameters surely match, and whether they possibly do.
// They differ if a parameter is missing, or is no text, number or boolean.
func (w Where) Match(params json.RawMessage) (surely, possibly bool) {
	if w == "" {
		return true, true
	}
	patterns := w.Patterns()
	decoder := json.NewDecoder(bytes.NewReader(params))
	decoder.UseNumber()
	var all any
	_ = decoder.Decode(&all) // then every one is missing
	surely = patterns != nil
	for name, pattern := range patterns {
		text, found := scalarAt(all, name)
		if found && !glob(pattern, text) {
			return false, false
		}
		surely = surely && found
	}
	return surely, true
}

// scalarAt returns the text of a nested parameter. One that is also given in another letter case
// counts as missing, since a tool may read either.
func scalarAt(value any, name string) (text string, found bool) {
	for key := range strings.SplitSeq(name, ".") {
		members, _ := value.(map[string]any)
		for other := range members {
			if other != key && strings.EqualFold(other, key) {
				return "", false
			}
		}
		value = members[key]
	}
	switch v := value.(type) {
	case string:
		return v, true
	case json.Number:
		return v.String(), true
	case bool:
		return strconv.FormatBool(v), true
	}
	return "", false
}
