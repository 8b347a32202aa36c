package config

import (
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/internal/document"
	"github.com/remit-run/remit/tools"
)

// A form is one way of writing a T. It both reads such a value and describes it
// to editors, so that the two cannot drift apart.
type form[T any] struct {
	// read reports faults through the value, and then returns what it can.
	read   func(value) T
	schema func(known []tools.Info) *jsonschema.Schema
	// optional is set if a key with nothing after it counts as left out.
	optional bool
	// tildeIsHome is set if a bare "~" is the home folder, and not YAML's null.
	tildeIsHome bool
}

// then returns a form that checks or converts what f has read, if that had no fault.
func then[T, U any](f form[T], convert func(value, T) U) form[U] {
	return form[U]{schema: f.schema, optional: f.optional, read: func(v value) (zero U) {
		before := len(v.loader.faults)
		if read := f.read(v); len(v.loader.faults) == before {
			return convert(v, read)
		}
		return zero
	}}
}

func pointer[T any](f form[T]) form[*T] {
	return then(f, func(_ value, read T) *T { return &read })
}

// described returns f with more in its schema.
func (f form[T]) described(edit func(*jsonschema.Schema, []tools.Info)) form[T] {
	plain := f.schema
	f.schema = func(known []tools.Info) *jsonschema.Schema {
		schema := plain(known)
		edit(schema, known)
		return schema
	}
	return f
}

func typed(types ...string) func([]tools.Info) *jsonschema.Schema {
	return func([]tools.Info) *jsonschema.Schema { return &jsonschema.Schema{Types: types} }
}

// listOf reads a list, or one item in its place. The result is never nil.
func listOf[T any](item form[T]) form[[]T] {
	return form[[]T]{
		optional:    true,
		tildeIsHome: item.tildeIsHome,
		read: func(v value) []T {
			list := []T{}
			if item.tildeIsHome && v.Null() && v.Text == "~" {
				v.fail("to YAML a bare ~ means nothing: write [~] for your whole home folder, or [] for nothing")
				return list
			}
			for _, each := range v.items() {
				list = append(list, item.read(each))
			}
			return list
		},
		schema: func(known []tools.Info) *jsonschema.Schema {
			return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{
				{Types: []string{"array", "null"}, Items: item.schema(known)}, item.schema(known),
			}}
		},
	}
}

// mapOf reads a map whose keys are the user's own names.
func mapOf[M ~map[string]T, T any](names naming, item form[T]) form[M] {
	return form[M]{
		optional: true,
		read: func(v value) (read M) {
			if v.is(document.Map) && len(v.Pairs) > 0 {
				read = M{}
				for _, pair := range v.Pairs {
					names.check(v.entry(pair), pair.Key)
					read[pair.Key] = item.read(v.entry(pair))
				}
			}
			return read
		},
		schema: func(known []tools.Info) *jsonschema.Schema {
			return &jsonschema.Schema{Types: []string{"object", "null"}, AdditionalProperties: item.schema(known)}
		},
	}
}

// A field is one key of an object.
type field struct {
	name     string
	read     func(value)
	schema   func([]tools.Info) *jsonschema.Schema
	required bool
}

// key declares a field, and where its value goes.
func key[V any](name, doc string, f form[V], place *V) field {
	return field{
		name:   name,
		schema: f.described(func(s *jsonschema.Schema, _ []tools.Info) { s.Description = doc }).schema,
		read: func(v value) {
			home := f.tildeIsHome && v.Text == "~"
			if leftOut := f.optional && v.Null() && !home; !leftOut {
				*place = f.read(v)
			}
		},
	}
}

func (f field) needed() field {
	f.required = true
	return f
}

// editorKey lets a JSON file name its schema.
func editorKey() field {
	return key("$schema", "The schema that an editor should use.", text, new(string))
}

// object reads a map with known keys. They are read in the order of fields, so a later one may depend on an earlier.
func object[T any](fieldsOf func(*T) []field) form[T] {
	read := func(v value) (into T) {
		if !v.is(document.Map) {
			return into
		}
		fields := fieldsOf(&into)
		names, misspelt := namesOf(fields), false
		for _, pair := range v.Pairs {
			if !slices.Contains(names, pair.Key) {
				offered := slices.DeleteFunc(namesOf(fields), func(name string) bool { return name[0] == '$' })
				v.entry(pair).unknown("key", pair.Key, offered)
				misspelt = true
			}
		}
		for _, f := range fields {
			given, ok := v.get(f.name)
			absent := !ok && !misspelt // an unknown key may be the missing one, and has been reported
			if f.required && (absent || ok && given.Empty()) {
				v.entry(document.Pair{Key: f.name, Line: given.line}).fail("this key is needed, with a value")
			} else if ok {
				f.read(given)
			}
		}
		return into
	}
	return form[T]{read: read, optional: true, schema: func(known []tools.Info) *jsonschema.Schema {
		fields := fieldsOf(new(T))
		schema := &jsonschema.Schema{
			Type: "object", Properties: map[string]*jsonschema.Schema{}, PropertyOrder: namesOf(fields),
			AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
		}
		for _, f := range fields {
			schema.Properties[f.name] = f.schema(known)
			if f.required {
				schema.Required = append(schema.Required, f.name)
			}
		}
		return schema
	}}
}

func namesOf(fields []field) (names []string) {
	for _, f := range fields {
		names = append(names, f.name)
	}
	return names
}

// anyCase lets the keys of an object, which are in lower case, be written in any.
func anyCase[T any](f form[T]) form[T] {
	read := f.read
	f.read = func(v value) T {
		folded := *v.Node
		folded.Pairs = nil
		for _, pair := range v.Pairs {
			pair.Key = strings.ToLower(pair.Key)
			if first, repeated := folded.Get(pair.Key); repeated {
				v.entry(pair).fail("this key is repeated, and was first given on line %d: keep one", first.Line)
			}
			folded.Pairs = append(folded.Pairs, pair)
		}
		v.Node = &folded
		return read(v)
	}
	return f
}
