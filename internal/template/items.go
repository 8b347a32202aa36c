package template

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/remit-run/remit/jobctx"
)

// Items evaluates a step's for_each.
func Items(forEach json.RawMessage, values Values) ([]Value, error) {
	value, err := ParseJSON(string(forEach))
	if err != nil {
		return nil, fmt.Errorf("for_each is not JSON: %w", err)
	}
	if text, ok := value.(string); ok {
		value, err = evaluate(text, values)
	} else {
		value, err = MapTexts(value, func(text string) (string, error) { return Expand(text, values) })
	}
	if err != nil {
		return nil, err
	}
	items, err := itemsIn(value)
	if len(items) > jobctx.MaxItems {
		err = fmt.Errorf("for_each has %d items, and the most is %d; make each item a batch, or filter the list",
			len(items), jobctx.MaxItems)
	}
	if err != nil {
		return nil, &ValueError{err}
	}
	return items, nil
}

// itemsIn takes a list, or text that is a JSON array or lines. Blank lines are no items.
func itemsIn(value Value) ([]Value, error) {
	text, isText := value.(string)
	if !isText {
		if list, ok := asList(value); ok {
			return list, nil
		}
		return nil, errNoList(value)
	}
	parsed, err := ParseJSON(text)
	switch trimmed := strings.TrimSpace(text); {
	case strings.HasPrefix(trimmed, "[") && err != nil: // a list that was cut short must not pass for lines
		return nil, fmt.Errorf("for_each starts like a JSON array, but is none: %w; "+
			`for lines that start with [, write split(…, "\n")`, err)
	// Tools such as jq print null for a list that is not there.
	case strings.HasPrefix(trimmed, "["), strings.HasPrefix(trimmed, "{") && err == nil, trimmed == "null":
		return itemsIn(parsed)
	}
	var items []Value
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" {
			items = append(items, strings.TrimRight(line, "\r\n"))
		}
	}
	return items, nil
}

func errNoList(value Value) error {
	return fmt.Errorf("for_each gives %s, not a list; point it at a JSON array, as in "+
		"${{ steps.ID.json.NAME }}, or at text with an item on each line", kindOf(value))
}
