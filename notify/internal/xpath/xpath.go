// Package xpath evaluates XPath 1.0 filters within a budget of steps.
//
// The work is done by antchfx/xpath. This package rewrites the name tests that it gets wrong,
// refuses what it cannot answer, and never shares its compiled form, which is not safe to.
package xpath

import (
	"errors"
	"fmt"

	"github.com/antchfx/xpath"
)

// ErrTooCostly is the error of an evaluation that has spent its budget.
var ErrTooCostly = errors.New("the XPath filter is too costly for it; avoid // inside predicates")

// Expr is safe for concurrent use.
type Expr struct {
	text       string
	namespaces map[string]string
	weights    weights
}

// weights charge for the work that the library does between two steps.
type weights struct{ step, text int }

// Compile checks an expression. Its value is converted to a boolean (XPath §4.3).
func Compile(expression string, namespaces map[string]string) (*Expr, error) {
	e, err := rewrite(expression, namespaces)
	if err != nil {
		return nil, err
	}
	if _, err := xpath.CompileWithNS(e.text, e.namespaces); err != nil {
		// The library's message would quote the rewritten text.
		return nil, errors.New("it is not well-formed XPath 1.0: check its operators, its steps and the number of each function's arguments")
	}
	return e, nil
}

// Holds evaluates e at the document's root, or at its element, and takes what that cost from the budget.
func (e *Expr) Holds(doc *Document, atElement bool, budget *int) (holds bool, err error) {
	defer func() {
		if cause := recover(); *budget < 0 {
			holds, err = false, ErrTooCostly
		} else if cause != nil {
			holds, err = false, fmt.Errorf("the XPath filter cannot be evaluated: %v", cause)
		}
	}()
	compiled, err := xpath.CompileWithNS(e.text, e.namespaces)
	if err != nil {
		return false, err
	}
	start := &navigator{walk: &walk{doc.nodes, budget, e.weights}}
	if atElement {
		start.MoveToChild()
	}
	return compiled.Evaluate(start).(bool), nil
}
