package template

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"
	lru "github.com/hashicorp/golang-lru/v2"
)

// An expression is compiled, and safe for concurrent use.
type expression struct {
	source string
	refs   []Ref
	// program is nil if the expression is one reference and nothing more.
	program   *vm.Program
	mayBeBool bool
}

// compiled spares each item of a for_each, and each job of a batch, the compiling.
var compiled, _ = lru.New[string, *expression](1024) // it fails only for a size below one

func compile(source string) (*expression, error) {
	source = strings.TrimSpace(source)
	if e, ok := compiled.Get(source); ok {
		return e, nil
	}
	e := &expression{source: source}
	if err := e.compile(); err != nil {
		return nil, fmt.Errorf("the expression %q is wrong: %w", source, err)
	}
	compiled.Add(source, e)
	return e, nil
}

func (e *expression) compile() error {
	code, refs, err := scan(e.source)
	if err != nil {
		return err
	}
	e.refs = refs
	if len(refs) == 1 && code == fetcherOf(refs[0])+"(0)" {
		e.mayBeBool = fetcherOf(refs[0]) == fetchFlag || fetcherOf(refs[0]) == fetchData
		return nil
	}
	if slices.ContainsFunc(refs, func(r Ref) bool { return r.Kind == SecretRef }) {
		return errors.New("a secret must stand alone, as in ${{ secrets.NAME }}")
	}
	// The guards hide the types of what they wrap, so types are checked without them.
	plain, err := expr.Compile(code, language...)
	if err != nil {
		return errors.New(withRemedy(e.message(err)))
	}
	gives := plain.Node().Type().Kind()
	e.mayBeBool = gives == reflect.Bool || gives == reflect.Interface
	guards := &guards{refs: refs}
	e.program, err = expr.Compile(code, append(slices.Clip(language), expr.Patch(guards))...)
	return errors.Join(err, guards.err)
}

var fetch = regexp.MustCompile(`Fetch\w+\((\d+)\)`)

// message returns what the expression language says, without its picture of code that the user never wrote.
func (e *expression) message(err error) string {
	located, ok := errors.AsType[*file.Error](err)
	if !ok {
		return err.Error()
	}
	return fetch.ReplaceAllStringFunc(located.Message, func(call string) string {
		if i, _ := strconv.Atoi(fetch.FindStringSubmatch(call)[1]); i < len(e.refs) {
			return e.refs[i].Path()
		}
		return call
	})
}

func withRemedy(message string) string {
	switch {
	case strings.HasPrefix(message, "unknown name"):
		return message + "; write inputs.NAME, steps.ID.output, item or state.KEY, and put text in quotes"
	case strings.Contains(message, "<nil>"):
		return message + "; give what may be missing a default, as in state.KEY ?? \"0\""
	case strings.Contains(message, "string") && strings.Contains(message, "int"):
		return message + "; inputs, outputs and state are text, so convert with int(…) or string(…)"
	case strings.HasPrefix(message, "unexpected"), strings.Contains(message, "not terminated"):
		return message + "; check its operators, brackets and quotes"
	}
	return message
}

func (e *expression) failure(err error) error {
	return &ValueError{fmt.Errorf("%s %s %s: %w", opening, e.source, closing, err)}
}

// value evaluates the expression. What values fails with is passed on, and anything else is a ValueError.
func (e *expression) value(values Values) (Value, error) {
	if e.program == nil {
		return values(e.refs[0])
	}
	run := &evaluation{refs: e.refs, values: values, memory: maxMemory, deadline: time.Now().Add(maxTime)}
	value, err := expr.Run(e.program, run)
	switch {
	case run.unfetched != nil:
		return nil, run.unfetched
	case err != nil:
		return nil, e.failure(errors.New(withRemedy(e.message(err))))
	}
	return value, nil
}

// text evaluates the expression to what stands for it in a text.
func (e *expression) text(values Values) (string, error) {
	value, err := e.value(values)
	switch {
	case err != nil:
		return "", err
	case value == nil && e.program == nil && e.refs[0].Kind == StateRef:
		return "", nil
	case value == nil:
		return "", e.failure(errors.New(`it has no value; check the path, or add a default, as in ?? "none"`))
	}
	text, err := Text(value)
	if err != nil {
		return "", e.failure(err)
	}
	return text, nil
}
