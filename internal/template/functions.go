package template

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
)

// builtins are the language's own functions that give the same result on every replay, and none much larger
// than its arguments unless by a predicate, which is guarded.
var builtins = strings.Fields(`all any none one filter map find findIndex count sum sortBy reduce
	len int float string type abs ceil floor round min max first last take reverse sort get
	trim trimPrefix trimSuffix upper lower hasPrefix hasSuffix indexOf toBase64 fromBase64 date duration timezone`)

// A function stands in for one of the language's, to bound its result or to fix its order.
type function struct {
	// signature is a pointer to a func, whose type says what the function takes and gives.
	signature any
	call      func(args ...Value) (Value, error)
}

var functions = map[string]*function{
	"replace":  {new(func(string, string, string) string), onTexts(replace)},
	"split":    {new(func(string, string) []Value), onTexts(splitText)},
	"join":     {new(func(Value, string) string), join},
	"keys":     {new(func(Value) []Value), keys},
	"toJSON":   {new(func(Value) string), func(args ...Value) (Value, error) { return encode(args[0]) }},
	"fromJSON": {new(func(string) Value), onTexts(fromJSON)},
}

var language = func() []expr.Option {
	options := []expr.Option{expr.Env(&evaluation{}), expr.Optimize(false), expr.DisableAllBuiltins()}
	for _, name := range builtins {
		options = append(options, expr.EnableBuiltin(name))
	}
	for name, f := range functions {
		options = append(options, expr.Function(name, f.call, f.signature))
	}
	return options
}()

// onTexts refuses arguments that are not text. Those that come from JSON were not checked at load.
func onTexts(call func(given []string) (Value, error)) func(...Value) (Value, error) {
	return func(args ...Value) (Value, error) {
		given := make([]string, len(args))
		for i, arg := range args {
			text, ok := arg.(string)
			if !ok {
				return nil, fmt.Errorf("a function that takes text was given %s", kindOf(arg))
			}
			given[i] = text
		}
		return call(given)
	}
}

func replace(given []string) (Value, error) {
	text, old, replacement := given[0], given[1], given[2]
	if strings.Count(text, old)*len(replacement) > maxText {
		return nil, errTooLong
	}
	return strings.ReplaceAll(text, old, replacement), nil
}

func splitText(given []string) (Value, error) {
	text, separator := given[0], given[1]
	if strings.Count(text, separator)*2*valueSize > maxMemory {
		return nil, errTooLarge
	}
	return listOf(strings.Split(text, separator)), nil
}

func join(args ...Value) (Value, error) {
	list, isList := asList(args[0])
	separator, isText := args[1].(string)
	if !isList || !isText {
		return nil, errors.New("join takes a list and a text")
	}
	if len(list)*len(separator) > maxText {
		return nil, errTooLong
	}
	members := make([]string, len(list))
	for i := range list {
		var err error
		if members[i], err = Text(list[i]); err != nil {
			return nil, err
		}
	}
	return strings.Join(members, separator), nil
}

// keys are sorted, so that a for_each over them has the same items on every replay.
func keys(args ...Value) (Value, error) {
	object, ok := args[0].(map[string]Value)
	if !ok {
		return nil, fmt.Errorf("keys takes an object, and was given %s", kindOf(args[0]))
	}
	return listOf(slices.Sorted(maps.Keys(object))), nil
}

func fromJSON(given []string) (Value, error) {
	return ParseJSON(given[0])
}
