package template

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/remit-run/remit/jobctx"
)

// comparisons are the operators that take a missing value without an error. A slip in one of their
// operands would skip a step, and its job would succeed without having done the work.
var comparisons = []string{"==", "!=", "in", "contains", "startsWith", "endsWith", "matches"}

// Member returns what an object has under a key, which must be there.
func (e *evaluation) Member(object Value, key string) (Value, error) {
	members, _ := object.(map[string]Value)
	value, found := members[key]
	if !found {
		return nil, fmt.Errorf(`the JSON has no %q there; check the path, or add a default, as in (… ?? "none")`, key)
	}
	return value, nil
}

// required makes an operand fail if it is a path in a step's JSON that leads nowhere, unless it is compared with nil.
func (g *guards) required(operand, other ast.Node) ast.Node {
	member, isMember := operand.(*ast.MemberNode)
	if _, withNil := other.(*ast.NilNode); !isMember || withNil {
		return operand
	}
	root := member
	for inner := member; inner != nil; inner, _ = inner.Node.(*ast.MemberNode) {
		root = inner
	}
	if _, named := member.Property.(*ast.StringNode); !named || g.fetchedBy(root.Node).Field != JSON {
		return operand
	}
	return &ast.CallNode{
		Callee: &ast.IdentifierNode{Value: "Member"}, Arguments: []ast.Node{member.Node, member.Property},
	}
}

// checkState refuses to compare job.state with a word that it never is.
func (g *guards) checkState(operand, other ast.Node) {
	text, isText := other.(*ast.StringNode)
	if !isText || g.fetchedBy(operand) != (Ref{Kind: JobRef, Name: JobState}) {
		return
	}
	if !slices.Contains([]jobctx.State{jobctx.Succeeded, jobctx.Failed, jobctx.Cancelled}, jobctx.State(text.Value)) {
		g.err = fmt.Errorf(
			`job.state is never %q: write "succeeded", "failed" or "cancelled", or test job.reason`, text.Value)
	}
}

// fetchedBy returns the reference that a node stands for, or the zero one.
func (g *guards) fetchedBy(node ast.Node) Ref {
	call, isCall := node.(*ast.CallNode)
	if !isCall || len(call.Arguments) != 1 {
		return Ref{}
	}
	index, isIndex := call.Arguments[0].(*ast.IntegerNode)
	if !isIndex || index.Value >= len(g.refs) || call.Callee.String() != fetcherOf(g.refs[index.Value]) {
		return Ref{}
	}
	return g.refs[index.Value]
}
