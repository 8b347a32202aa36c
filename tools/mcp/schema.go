package mcp

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// dropForeignPatterns takes out of a schema the patterns that Go cannot compile, such as those with a lookahead.
// The server still checks them, and a model finds them in the description.
func dropForeignPatterns(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if _, err := regexp.Compile(s.Pattern); err != nil {
		s.Description = strings.TrimSpace(s.Description + " It must match " + s.Pattern)
		s.Pattern = ""
	}
	for pattern := range s.PatternProperties {
		if _, err := regexp.Compile(pattern); err != nil {
			delete(s.PatternProperties, pattern)
			s.AdditionalProperties = nil // it would now apply to the members that the pattern matched
		}
	}
	inner := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems, s.ItemsArray, []*jsonschema.Schema{
		s.Items, s.AdditionalItems, s.Contains, s.AdditionalProperties, s.PropertyNames, s.Not, s.If, s.Then, s.Else,
		s.UnevaluatedItems, s.UnevaluatedProperties,
	})
	for _, named := range []map[string]*jsonschema.Schema{
		s.Properties, s.PatternProperties, s.Defs, s.Definitions, s.DependentSchemas,
	} {
		inner = slices.AppendSeq(inner, maps.Values(named))
	}
	for _, schema := range inner {
		dropForeignPatterns(schema)
	}
}
