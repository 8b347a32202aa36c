package template

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/expr-lang/expr/ast"
)

// The bounds on one evaluation.
const (
	maxTime   = 5 * time.Second
	maxMemory = 128 << 20
	maxText   = 16 << 20
	// valueSize is what a value is counted as, besides its text and its members.
	valueSize = 16
)

var (
	errTooLong   = errors.New("it makes a text of over 16 MiB; do this in a shell step")
	errTooLarge  = errors.New("it builds more than 128 MiB of values; do this in a shell step")
	errTooSlow   = fmt.Errorf("it runs for over %s; do this in a shell step", maxTime)
	errNoSuchRef = errors.New("it fetches a value that it does not refer to")
)

// An evaluation is one run of an expression. Its methods are all that the expression's code can call on.
type evaluation struct {
	refs   []Ref
	values Values
	// unfetched is why a reference had no value.
	unfetched error

	memory   int // that is left
	deadline time.Time
}

// The names of the methods that fetch. Each gives one type, which lets the expression be checked at load.
const (
	fetchText   = "FetchText"
	fetchNumber = "FetchNumber"
	fetchFlag   = "FetchFlag"
	fetchData   = "FetchData"
	fetchState  = "FetchState"
)

func fetcherOf(ref Ref) string {
	switch {
	case ref.Kind == StateRef:
		return fetchState
	case ref.Kind == ItemRef || ref.Field == JSON:
		return fetchData
	case ref.Field == ExitCode:
		return fetchNumber
	case ref.Field == Succeeded || ref.Field == Failed || ref.Field == Skipped:
		return fetchFlag
	}
	return fetchText
}

func (e *evaluation) FetchData(index int) (Value, error) {
	if index < 0 || index >= len(e.refs) {
		return nil, errNoSuchRef
	}
	value, err := e.values(e.refs[index])
	e.unfetched = err
	return value, err
}

func fetchAs[T string | int | bool](e *evaluation, index int) (T, error) {
	value, err := e.FetchData(index)
	typed, _ := value.(T)
	return typed, err
}

func (e *evaluation) FetchText(index int) (string, error) { return fetchAs[string](e, index) }
func (e *evaluation) FetchNumber(index int) (int, error)  { return fetchAs[int](e, index) }
func (e *evaluation) FetchFlag(index int) (bool, error)   { return fetchAs[bool](e, index) }
func (e *evaluation) FetchState(index int) (Value, error) { return e.FetchData(index) }

// Guard passes a value on, unless the expression has run out of time or memory by making it.
func (e *evaluation) Guard(value Value) (Value, error) {
	if text, ok := value.(string); ok && len(text) > maxText {
		return nil, errTooLong
	}
	if e.charge(reflect.ValueOf(value)); e.memory < 0 {
		return nil, errTooLarge
	}
	if time.Now().After(e.deadline) {
		return nil, errTooSlow
	}
	return value, nil
}

// charge counts a value as if it shared nothing, since that is the size of its text.
func (e *evaluation) charge(v reflect.Value) {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	e.memory -= valueSize
	switch v.Kind() {
	case reflect.String:
		e.memory -= v.Len()
	case reflect.Slice:
		for i := 0; i < v.Len() && e.memory >= 0; i++ {
			e.charge(v.Index(i))
		}
	case reflect.Map:
		for members := v.MapRange(); e.memory >= 0 && members.Next(); {
			e.charge(members.Key())
			e.charge(members.Value())
		}
	default: // it holds nothing more
	}
}

// guards puts a call of Guard around each part of an expression that can repeat, or make a larger value.
type guards struct {
	refs []Ref
	err  error
}

func (g *guards) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.PredicateNode:
		n.Node = guarded(n.Node)
	case *ast.BuiltinNode, *ast.ArrayNode, *ast.MapNode:
		ast.Patch(node, guarded(n))
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok && functions[callee.Value] != nil {
			ast.Patch(node, guarded(n))
		}
	case *ast.BinaryNode:
		g.visitOperator(node, n)
	}
}

func (g *guards) visitOperator(node *ast.Node, n *ast.BinaryNode) {
	if slices.Contains(comparisons, n.Operator) {
		n.Left, n.Right = g.required(n.Left, n.Right), g.required(n.Right, n.Left)
	}
	switch n.Operator {
	case "+":
		ast.Patch(node, guarded(n))
	case "==", "!=":
		g.checkState(n.Left, n.Right)
		g.checkState(n.Right, n.Left)
		n.Left, n.Right = unsetAsEmpty(n.Left, n.Right), unsetAsEmpty(n.Right, n.Left)
	case "matches":
		if _, literal := n.Right.(*ast.StringNode); !literal {
			g.err = errors.New("what follows `matches` must be a pattern in quotes")
		}
	}
}

func guarded(node ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: "Guard"}, Arguments: []ast.Node{node}}
}

// unsetAsEmpty makes state.KEY == "" true for a key that is not set. Such a key equals nothing else but nil,
// so that a first job sees a change whatever it compares the key with.
func unsetAsEmpty(operand, other ast.Node) ast.Node {
	call, isCall := operand.(*ast.CallNode)
	text, isText := other.(*ast.StringNode)
	if !isCall || !isText || text.Value != "" || call.Callee.String() != fetchState {
		return operand
	}
	return &ast.BinaryNode{Operator: "??", Left: operand, Right: &ast.StringNode{}}
}
