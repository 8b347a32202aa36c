package reply

import (
	"bytes"
	"encoding/json"
	"net/http"
)

const (
	maxLevels  = 32
	maxMembers = 10_000
)

// A Shape bounds a JSON body before it is decoded. Decoding and validating
// cost memory for each value, and more for each value that is wrong.
type Shape struct {
	// TextOnly admits a list of objects whose values are text, and nothing deeper.
	TextOnly bool
}

// Check returns a *Problem at the first thing that is out of bounds. It leaves bad syntax to the decoder.
func (s Shape) Check(body []byte) error {
	type collection struct{ tokens, most int }
	var open []collection
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	refuse := func(format string, args ...any) error {
		if !json.Valid(body) {
			return nil // the decoder finds that out before it builds anything
		}
		args = append([]any{decoder.InputOffset()}, args...)
		return Refuse(http.StatusUnprocessableEntity, "at byte %d of the body, "+format, args...)
	}
	for {
		token, err := decoder.Token()
		if err != nil {
			return nil
		}
		if token == json.Delim(']') || token == json.Delim('}') {
			open = open[:len(open)-1]
			continue
		}
		if len(open) > 0 {
			inner := &open[len(open)-1]
			if inner.tokens++; inner.tokens > inner.most {
				return refuse("a list or an object is over the limit of 10,000 members; send fewer")
			}
		}
		const valueLevel = 2 // within the list, and within one of its objects
		if _, isText := token.(string); s.TextOnly && len(open) == valueLevel && !isText {
			return refuse("an input's value is not text; put it in quotes")
		}
		switch token {
		case json.Delim('['):
			open = append(open, collection{most: maxMembers})
		case json.Delim('{'):
			open = append(open, collection{most: 2 * maxMembers}) // a key and a value for each
		}
		if len(open) > maxLevels {
			return refuse("the nesting is over the limit of %d levels; flatten it", maxLevels)
		}
	}
}
