// Package config turns routine, policy and server files into plain values. It
// takes files as people save and type them, refuses whatever is unknown or
// ambiguous, and names the file, line and key of each fault.
//
// Its functions take the tools that files may name. Given none, they check
// neither names nor parameters, and a tool with no schema accepts any.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/document"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

const (
	maxSteps  = 1000
	maxRules  = 10000
	maxErrors = 20
	// maxMessage and maxKey bound what a fault quotes of its file.
	maxMessage = 600
	maxKey     = 100
)

// A loader holds the faults of one file, and what its later keys depend on.
type loader struct {
	tools []tools.Info
	// sources says which file a node is from, where that may differ from its parent's. See extend.
	sources map[*document.Node]*source
	// faults has an entry for each fault, so that a reader can tell whether it added one. Past maxErrors they are nil.
	faults []*Error

	zone   *time.Location
	inputs []string
	steps  []string // the ids so far
	rules  int
	// hasItem is set within a step that has a for_each, and inFinally within finally.
	hasItem, inFinally bool
	env                jobctx.Vars // the routine's
	// links are the values that name routines to start, or to follow.
	links []value
}

// A source is a file, as it was named, and the absolute path of its folder.
type source struct{ file, dir string }

func (s *source) absoluteFile() string { return filepath.Join(s.dir, filepath.Base(s.file)) }

// A value is a node of a file, with the place that messages give for it.
type value struct {
	*document.Node
	*source
	loader *loader
	key    string
	line   int
}

func (v value) fail(format string, args ...any) {
	l := v.loader
	if len(l.faults) >= maxErrors {
		l.faults = append(l.faults, nil)
		return
	}
	message := plain.Cut(fmt.Sprintf(format, args...), maxMessage)
	l.faults = append(l.faults, &Error{File: v.file, Line: v.line, Key: v.key, Message: message})
}

// unknown reports a word that is not among the known ones.
func (v value) unknown(what, word string, known []string) {
	hint := ""
	if len(v.loader.faults) < maxErrors {
		hint = suggest(word, known)
	}
	v.fail("unknown %s %.80q%s", what, word, hint)
}

func (v value) entry(pair document.Pair) value {
	return v.child(pair.Value, strings.TrimPrefix(v.key+"."+plain.Cut(pair.Key, maxKey), "."), pair.Line)
}

func (v value) child(node *document.Node, key string, line int) value {
	return value{node, cmp.Or(v.loader.sources[node], v.source), v.loader, key, line}
}

// place returns the value's file and line, for a message that is given when the routine is used.
func (v value) place() string { return filepath.Base(v.file) + ":" + strconv.Itoa(v.line) }

// get returns the value of a key in a map. If there is none, it returns v, so that a fault still has a place.
func (v value) get(key string) (_ value, found bool) {
	if pair, ok := v.Get(key); ok {
		return v.entry(pair), true
	}
	return v, false
}

// items returns a list's values. Any other value stands for a list of one.
func (v value) items() []value {
	if v.Kind != document.List {
		return []value{v}
	}
	items := make([]value, len(v.Items))
	for i, item := range v.Items {
		items[i] = v.child(item, v.key+"["+strconv.Itoa(i+1)+"]", item.Line)
	}
	return items
}

var unspacedKey = regexp.MustCompile(`^\w+:[^\s/]`)

// is reports whether v is of a kind, and fails if not.
func (v value) is(kind document.Kind) bool {
	switch {
	case v.Kind == kind:
		return true
	case kind == document.Map && v.Kind == document.Scalar && !v.Quoted && unspacedKey.MatchString(v.Text):
		v.fail("expected keys with values, and found %.40q: a key needs a space after its colon", v.Text)
	case kind == document.Map && v.Kind == document.Scalar:
		v.fail("expected keys with values, such as key: value, and found %.40q", v.Text)
	case kind == document.Map:
		v.fail("expected keys with values, and found a list; remove the leading \"- \"")
	default:
		v.fail("expected one value, and found a list or keys; if it is text that holds \": " +
			"\" or starts with a bracket, put it in quotes")
	}
	return false
}

// parse reads a file's text into the value at its top.
func (l *loader) parse(data []byte, path string) (value, *Error) {
	root, fault := document.Parse(data)
	if fault != nil {
		key, message := plain.Cut(fault.Key, maxKey), plain.Cut(fault.Message, maxMessage)
		return value{}, &Error{File: path, Line: fault.Line, Key: key, Message: message}
	}
	if root.Null() {
		return value{}, &Error{File: path, Line: 1, Message: "the file is empty"}
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return value{}, unreadable(path, err)
	}
	return value{Node: root, source: &source{path, filepath.Dir(absolute)}, loader: l, line: root.Line}, nil
}

// loadFile reads a whole file that has a form.
func loadFile[T any](path string, known []tools.Info, f form[T]) (zero T, _ error) {
	data, err := readFile(path)
	if err != nil {
		return zero, err
	}
	return load(data, path, known, f)
}

// load is loadFile for a file that has been read.
func load[T any](data []byte, path string, known []tools.Info, f form[T]) (zero T, _ error) {
	l := &loader{tools: known, zone: time.UTC}
	top, fault := l.parse(data, path)
	if fault != nil {
		return zero, fault
	}
	loaded := f.read(top)
	switch len(l.faults) {
	case 0:
		return loaded, nil
	case 1:
		return zero, l.faults[0]
	}
	kept := l.faults[:min(len(l.faults), maxErrors)]
	slices.SortStableFunc(kept, func(a, b *Error) int { return a.Line - b.Line })
	if more := len(l.faults) - len(kept); more > 0 {
		kept[len(kept)-1].Message += fmt.Sprintf(" (and %d more faults, which are not listed)", more)
	}
	faults := make([]error, len(kept))
	for i, fault := range kept {
		faults[i] = fault
	}
	return zero, errors.Join(faults...)
}

// readFile reads no more of a file than it takes to see that it is too long.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	data, err := io.ReadAll(io.LimitReader(file, document.MaxBytes+1))
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, unreadable(path, err)
	}
	return data, nil
}

func unreadable(path string, err error) *Error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return &Error{File: path, Message: "cannot be read: " + err.Error()}
}
