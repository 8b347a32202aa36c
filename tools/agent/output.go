package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// An answerSchema is what a model's last message must fit.
type answerSchema struct {
	text     []byte
	resolved *jsonschema.Resolved
}

func newAnswerSchema(given map[string]any) (*answerSchema, error) {
	var schema jsonschema.Schema
	var resolved *jsonschema.Resolved
	text, err := json.Marshal(given)
	if err == nil {
		err = json.Unmarshal(text, &schema)
	}
	if err == nil {
		resolved, err = schema.Resolve(nil)
	}
	if err != nil {
		return nil, fmt.Errorf("output is not a JSON Schema: %w", err)
	}
	return &answerSchema{text, resolved}, nil
}

func (s *answerSchema) instructions() string {
	return "When you have finished, your reply must be nothing but JSON that fits this schema:\n" + string(s.text)
}

var codeFence = regexp.MustCompile("(?s)```(?:json)?\\s*(.*)```")

// read returns a message's JSON in its compact form, or else a complaint for the model.
func (s *answerSchema) read(message string) (answer, complaint string) {
	text := []byte(strings.TrimSpace(message))
	if fenced := codeFence.FindSubmatch(text); fenced != nil && !json.Valid(text) {
		text = fenced[1]
	}
	var value any
	var compact bytes.Buffer
	err := json.Unmarshal(text, &value)
	if err == nil {
		err = s.resolved.Validate(value)
	}
	if err == nil {
		err = json.Compact(&compact, text)
	}
	if err != nil {
		return "", fmt.Sprintf("The answer is not JSON that fits the schema: %v\n%s", err, s.instructions())
	}
	return compact.String(), ""
}
