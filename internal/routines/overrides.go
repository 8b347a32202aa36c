package routines

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// maxElevation keeps an elevation from becoming the routine's normal state.
const maxElevation = 24 * time.Hour

var nodeName = regexp.MustCompile(`^[\pL\pM\pN_.-]*$`)

// Settings are changes to a routine's overrides, by key: autonomy, exec, node,
// verbose and elevated. An empty value removes that override.
type Settings map[string]string

// String returns the settings as `remit set` takes them.
func (s Settings) String() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(s)) {
		pairs = append(pairs, key+"="+s[key])
	}
	return strings.Join(pairs, " ")
}

// Apply returns overrides with the settings made at a time.
func (s Settings) Apply(o jobctx.Overrides, now time.Time) (jobctx.Overrides, error) {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		value := strings.ToLower(strings.TrimSpace(s[key]))
		off := slices.Contains([]string{"", "false", "no", "off", "0"}, value)
		switch key {
		case "autonomy":
			o.Autonomy = jobctx.Autonomy(value)
		case "exec":
			o.Exec = jobctx.Exec(value)
		case "node":
			o.Node = strings.TrimSpace(s[key])
			if !nodeName.MatchString(o.Node) {
				return o, refusal.Invalidf("node=%q is not a worker's name; `remit workers` lists them",
					s[key])
			}
		case "verbose":
			o.Verbose = !off
			if !off && !slices.Contains([]string{"true", "yes", "on", "1"}, value) {
				return o, refusal.Invalidf("verbose=%q is neither true nor false", s[key])
			}
		case "elevated":
			span, err := time.ParseDuration(value)
			o.ElevatedUntil = now.Add(span)
			if off {
				o.ElevatedUntil = time.Time{}
			} else if err != nil || span <= 0 || span > maxElevation {
				return o, refusal.Invalidf("elevated=%q is not a time of up to 24h, such as 30m, or off",
					s[key])
			}
		default:
			return o, refusal.Invalidf(
				"%q cannot be set; the keys are autonomy, exec, node, verbose and elevated", key)
		}
	}
	if err := Overridden(nil, o).Validate(); err != nil {
		return o, refusal.Invalidf("%v", err)
	}
	return o, nil
}

// Set stores overrides with a routine, after removing all its earlier ones if
// reset is set, and records who did. They apply to jobs created afterwards.
func Set(
	ctx context.Context, st *storage.Store, name, author string, settings Settings, reset bool,
) (o jobctx.Overrides, err error) {
	err = Edit(ctx, st, author, []string{name}, func(r *resource.Routine) (string, error) {
		what := "set " + settings.String()
		if reset {
			r.Overrides, what = jobctx.Overrides{}, strings.TrimSuffix("cleared the overrides, and "+what, ", and set ")
		}
		var err error
		o, err = settings.Apply(r.Overrides, st.Now())
		r.Overrides = o
		return what, err
	})
	return o, err
}

// InForce returns the overrides that hold at a time.
func InForce(o jobctx.Overrides, now time.Time) Settings {
	set := Settings{"autonomy": string(o.Autonomy), "exec": string(o.Exec), "node": o.Node}
	if o.Verbose {
		set["verbose"] = "true"
	}
	if o.ElevatedUntil.After(now) {
		set["elevated"] = o.ElevatedUntil.Sub(now).Round(time.Second).String()
	}
	maps.DeleteFunc(set, func(_, value string) bool { return value == "" })
	return set
}

// ErrRepeated is wrapped by the error for a key that is given twice.
var ErrRepeated = refusal.Invalidf("is given twice; give it once")

// Pairs reads words of the form KEY=VALUE. If a key is repeated, it returns its last value along with the error.
func Pairs(words []string) (pairs map[string]string, repeated error) {
	pairs = map[string]string{}
	for _, word := range words {
		key, value, ok := strings.Cut(word, "=")
		if !ok || key == "" {
			return nil, refusal.Invalidf("%.80q is not of the form KEY=VALUE", word)
		}
		if _, seen := pairs[key]; seen {
			repeated = fmt.Errorf("%.80q %w", key, ErrRepeated)
		}
		pairs[key] = value
	}
	return pairs, repeated
}
