package template

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Text returns what stands for a value in a text. A list or an object is written as JSON.
func Text(value Value) (string, error) {
	switch v := value.(type) {
	case string:
		return v, nil
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), nil
	case time.Time:
		return v.Format(time.RFC3339), nil
	case time.Duration:
		return v.String(), nil
	}
	return encode(value)
}

func encode(value Value) (string, error) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// ParseJSON reads one JSON value. A whole number stays exact: it is an int, or text if it is too large for one.
func ParseJSON(text string) (Value, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value Value
	if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
		return nil, errors.New("it is empty")
	} else if err != nil {
		return nil, err
	}
	if strings.TrimSpace(text[decoder.InputOffset():]) != "" {
		return nil, errors.New("more text follows its first value")
	}
	return Walk(value, exactNumber), nil
}

func exactNumber(scalar Value) Value {
	number, ok := scalar.(json.Number)
	if !ok {
		return scalar
	}
	if whole, err := strconv.Atoi(number.String()); err == nil {
		return whole
	}
	if fraction, err := number.Float64(); err == nil && strings.ContainsAny(number.String(), ".eE") {
		return fraction
	}
	return number.String()
}

// asList also takes the typed lists that the language makes, such as that of 1..3.
func asList(value Value) ([]Value, bool) {
	if list, ok := value.([]Value); ok {
		return list, true
	}
	v := reflect.ValueOf(value)
	if v.Kind() != reflect.Slice {
		return nil, false
	}
	list := make([]Value, v.Len())
	for i := range list {
		list[i] = v.Index(i).Interface()
	}
	return list, true
}

func listOf(texts []string) []Value {
	list, _ := asList(texts)
	return list
}

// kindOf names a value's type for a person.
func kindOf(value Value) string {
	switch value.(type) {
	case nil:
		return "no value"
	case string:
		return "text"
	case int, float64:
		return "a number"
	case bool:
		return "true or false"
	case []Value:
		return "a list"
	case map[string]Value:
		return "an object"
	}
	return fmt.Sprintf("a %T", value)
}

// Walk returns a copy of a decoded value with each scalar passed through change.
func Walk(value Value, change func(Value) Value) Value {
	switch v := value.(type) {
	case map[string]Value:
		out := make(map[string]Value, len(v))
		for key, member := range v {
			out[key] = Walk(member, change)
		}
		return out
	case []Value:
		out := make([]Value, len(v))
		for i := range v {
			out[i] = Walk(v[i], change)
		}
		return out
	}
	return change(value)
}

// MapTexts returns a copy of a value with each text in it passed through change. The first error stops it.
func MapTexts(value Value, change func(string) (string, error)) (_ Value, err error) {
	value = Walk(value, func(scalar Value) Value {
		if text, ok := scalar.(string); ok && err == nil {
			scalar, err = change(text)
		}
		return scalar
	})
	return value, err
}
