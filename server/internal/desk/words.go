package desk

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/reply"
)

// States are all the states of a job, the live ones first.
var States = []jobctx.State{jobctx.Running, jobctx.Waiting, jobctx.Queued, jobctx.Failed, jobctx.Succeeded, jobctx.Cancelled, jobctx.Skipped}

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
		_ = json.Unmarshal(members[name], &text) // it leaves all but a string as it is
		list = append(list, Param{name, text})
	}
	return list
}

// When writes a time in its own zone.
func When(t time.Time) string { return t.Format("2 Jan 2006 15:04 MST") }

// InForce writes the overrides that hold at a time as KEY=VALUE words.
func InForce(o jobctx.Overrides, now time.Time) string {
	set := routines.Settings{"autonomy": string(o.Autonomy), "exec": string(o.Exec), "node": o.Node}
	if o.Verbose {
		set["verbose"] = "true"
	}
	if o.ElevatedUntil.After(now) {
		set["elevated"] = o.ElevatedUntil.Sub(now).Round(time.Second).String()
	}
	maps.DeleteFunc(set, func(_, value string) bool { return value == "" })
	return set.String()
}

// Pairs reads words of the form KEY=VALUE, each with a key of its own.
func Pairs(words []string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, word := range words {
		key, value, ok := strings.Cut(word, "=")
		if !ok || key == "" {
			return nil, reply.Refuse(http.StatusUnprocessableEntity, "%.80q is not of the form KEY=VALUE", word)
		}
		if _, repeated := pairs[key]; repeated {
			return nil, reply.Refuse(http.StatusUnprocessableEntity, "%.80q is given twice; give it once", key)
		}
		pairs[key] = value
	}
	return pairs, nil
}
