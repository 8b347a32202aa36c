package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

var parameterNames = naming{
	regexp.MustCompile(`^[^.]+(\.[^.]+)*$`), "write a parameter's name, or a.b for a nested one",
}

var whereForm = func() form[map[string]string] {
	patterns := mapOf[map[string]string](parameterNames, anyText)
	f := then(patterns, func(v value, where map[string]string) map[string]string {
		if len(where) == 0 { // a rule that was meant to be narrow would be wide
			v.fail("it names no parameter: write where: {path: \"*/docs/*\"}, or remove it")
		}
		return where
	})
	f.optional = false
	return f
}()

// checkParameterNames reports the names in a rule's where that a known tool does not have.
func (v value) checkParameterNames(tool jobctx.ToolName) {
	i := slices.IndexFunc(v.loader.tools, func(t tools.Info) bool { return t.Name == tool })
	if i < 0 || v.loader.tools[i].Schema == nil || v.loader.tools[i].Schema.Properties == nil {
		return
	}
	known := slices.Sorted(maps.Keys(v.loader.tools[i].Schema.Properties))
	for _, pair := range v.Pairs {
		if name, _, _ := strings.Cut(pair.Key, "."); !slices.Contains(known, name) {
			v.entry(pair).unknown("parameter", name, known)
		}
	}
}
