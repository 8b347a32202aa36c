package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/document"
)

const (
	maxBases = 8
	// ignoredPrefix starts the keys that only hold anchors.
	ignoredPrefix = "x-"
)

// withoutKeys returns a map less some of its keys.
func (v value) withoutKeys(drop func(key string) bool) value {
	rest := *v.Node
	rest.Pairs = slices.DeleteFunc(slices.Clone(v.Pairs), func(pair document.Pair) bool { return drop(pair.Key) })
	v.Node = &rest
	return v
}

// extend returns a routine's keys laid over those of the files that it extends, and the paths of those files.
// Earlier are the files that led to this one.
func extend(v value, earlier []string) (_ value, bases []string) {
	named, extends := v.get("extends")
	v = v.withoutKeys(func(key string) bool { return key == "extends" || strings.HasPrefix(key, ignoredPrefix) })
	if !extends {
		return v, nil
	}
	earlier = append(slices.Clip(earlier), v.absoluteFile())
	base, ok := readBase(named, earlier)
	if !ok {
		return v, nil
	}
	base, bases = extend(base, earlier)
	// A key with no value takes the base's away. A name is never handed down.
	dropped := func(key string) bool {
		own, overridden := v.Get(key)
		_, inherited := base.Get(key)
		return overridden && inherited && own.Value.Null() && own.Value.Text != "~"
	}
	own, inherited := v.withoutKeys(dropped), base.withoutKeys(func(key string) bool {
		return key == "name" || dropped(key)
	})
	v.Node = merge(inherited, own)
	return v, append([]string{base.absoluteFile()}, bases...)
}

func readBase(named value, earlier []string) (base value, ok bool) {
	before := len(named.loader.faults)
	path := pathForm(true).read(named)
	switch {
	case len(named.loader.faults) > before:
		return base, false
	case slices.Contains(earlier, path):
		named.fail("%s → %s is a cycle: take one `extends` out", strings.Join(earlier, " → "), path)
		return base, false
	case len(earlier) > maxBases:
		named.fail("more than %d files extend one another here: merge some", maxBases)
		return base, false
	}
	data, err := readFile(path)
	if fault, failed := errors.AsType[*Error](err); failed {
		named.fail("%s %s; a relative path starts at this file's folder", path, fault.Message)
		return base, false
	}
	base, fault := named.loader.parse(data, path)
	if fault != nil {
		named.loader.faults = append(named.loader.faults, fault)
		return base, false
	}
	return base, base.is(document.Map)
}

// merge lays one value over another. Maps are merged key by key, the rules of an approval block are appended,
// and anything else is replaced. Each part remembers its file, for its errors and its relative paths.
func merge(base, own value) *document.Node {
	l := own.loader
	if l.sources == nil {
		l.sources = map[*document.Node]*source{}
	}
	placed := func(v value) *document.Node {
		l.sources[v.Node] = v.source
		return v.Node
	}
	merged := &document.Node{Kind: document.Map, Line: own.Line}
	switch {
	case own.key == "approval.rules":
		merged.Kind = document.List
		for _, list := range []value{base, own} {
			if list.Null() {
				continue
			}
			for _, rule := range list.items() {
				merged.Items = append(merged.Items, placed(rule))
			}
		}
	case base.Kind != document.Map || own.Kind != document.Map:
		return placed(own)
	default:
		for _, pair := range base.Pairs {
			if _, overridden := own.Get(pair.Key); !overridden {
				pair.Value = placed(base.entry(pair))
				merged.Pairs = append(merged.Pairs, pair)
			}
		}
		for _, pair := range own.Pairs {
			if under, inherited := base.get(pair.Key); inherited {
				pair.Value = merge(under, own.entry(pair))
			} else {
				pair.Value = placed(own.entry(pair))
			}
			merged.Pairs = append(merged.Pairs, pair)
		}
	}
	l.sources[merged] = own.source
	return merged
}
