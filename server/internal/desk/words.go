package desk

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/roster"
	"github.com/remit-run/remit/jobctx"
)

// A Param is one parameter of a call, as text.
type Param struct{ Name, Value string }

// Params returns all of a call's parameters, by name. What is not a string stays JSON.
func Params(doc json.RawMessage) (list []Param) {
	var members map[string]json.RawMessage
	if len(doc) > 0 && json.Unmarshal(doc, &members) != nil {
		return []Param{{"params", string(doc)}}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		text := string(members[name])
		_ = json.Unmarshal(members[name], &text)
		list = append(list, Param{name, text})
	}
	return list
}

// When writes a time in its own zone.
func When(t time.Time) string { return t.Format("2 Jan 2006 15:04 MST") }

// InForce writes the overrides that hold at a time as KEY=VALUE words.
func InForce(o jobctx.Overrides, now time.Time) string {
	set := roster.Settings{"autonomy": string(o.Autonomy), "exec": string(o.Exec), "node": o.Node}
	if o.Verbose {
		set["verbose"] = "true"
	}
	if o.ElevatedUntil.After(now) {
		set["elevated"] = o.ElevatedUntil.Sub(now).Round(time.Second).String()
	}
	maps.DeleteFunc(set, func(_, value string) bool { return value == "" })
	return set.String()
}
