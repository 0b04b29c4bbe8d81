package xpath

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxLength = 4096

const ncName = `[\pL_][\pL\pN\pM_.·-]*`

// token is an ExprToken (XPath §3.7), with the white space around it.
var token = regexp.MustCompile(`^[ \t\r\n]*("[^"]*"|'[^']*'|\d+\.?\d*|\.\d+|` + ncName + `(?::(?:` + ncName + `|\*))?|\.\.|::|//|!=|<=|>=|[-()\[\].@,/|+=<>*])[ \t\r\n]*`)

var startsName = regexp.MustCompile(`^[\pL_]`)

const functions = `node text comment last position count local-name namespace-uri name string concat starts-with contains
	substring-before substring-after substring string-length normalize-space translate boolean not true false lang number sum floor ceiling round`

type rewriter struct {
	Expr
	declared map[string]string
	out      []string
	open     []string // the closing brackets that are due
	calls    int
	inner    int // tokens within predicates that take no step
}

// rewrite gives every name a prefix, since the library lets an unprefixed one match in a default namespace,
// and turns prefix:* into a predicate, since it matches nothing there.
func rewrite(expression string, namespaces map[string]string) (*Expr, error) {
	tokens, err := split(expression)
	if err != nil {
		return nil, err
	}
	r := rewriter{Expr: Expr{namespaces: map[string]string{}}, declared: namespaces}
	afterOperand := false
	for i, t := range tokens {
		next := ""
		if i+1 < len(tokens) {
			next = tokens[i+1]
		}
		isName := startsName.MatchString(t)
		switch {
		case afterOperand && (t == "*" || isName || strings.ContainsAny(t, `"'0123456789`)):
			if !slices.Contains([]string{"*", "and", "or", "div", "mod"}, t) {
				return nil, fmt.Errorf("an operator is missing before %q", t)
			}
			afterOperand, err = false, r.other(" "+t+" ")
		case isName && next == "(":
			afterOperand, err = false, r.function(t)
		case isName && next == "::":
			if t == "namespace" {
				return nil, errors.New("the namespace axis is not supported; test namespace-uri() instead")
			}
			r.out = append(r.out, t)
		case isName:
			afterOperand, err = true, r.nameTest(t)
		default:
			afterOperand, err = strings.ContainsAny(t[:1], `)].*"'0123456789`), r.other(t)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(r.open) > 0 {
		return nil, fmt.Errorf("a %q is missing", r.open[len(r.open)-1])
	}
	r.text, r.weights = "boolean("+strings.Join(r.out, "")+")", weights{step: 1 + r.inner/32, text: 1 + r.calls}
	return &r.Expr, nil
}

func split(expression string) (tokens []string, err error) {
	if len(expression) > maxLength {
		return nil, fmt.Errorf("it is longer than the limit of %d bytes", maxLength)
	} else if strings.TrimSpace(expression) == "" {
		return nil, errors.New("it is empty")
	}
	for rest := expression; rest != ""; {
		match := token.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("%.20q is not XPath 1.0 without variables", strings.TrimSpace(rest))
		}
		tokens, rest = append(tokens, match[1]), rest[len(match[0]):]
	}
	return tokens, nil
}

func (r *rewriter) function(name string) error {
	if name == "id" || name == "processing-instruction" {
		return fmt.Errorf("%s() is not supported", name)
	} else if !slices.Contains(strings.Fields(functions), name) {
		return fmt.Errorf("XPath 1.0 has no function %s()", name)
	}
	r.calls++
	return r.other(name)
}

func (r *rewriter) nameTest(name string) error {
	prefix, local, prefixed := strings.Cut(name, ":")
	namespace := r.declared[prefix]
	switch {
	case !prefixed:
		namespace, local = "", name
	case prefix == "xml":
		namespace = "http://www.w3.org/XML/1998/namespace"
	case namespace == "":
		return fmt.Errorf("the prefix %q is not declared", prefix)
	}
	if local != "*" {
		prefix = "n" + strconv.Itoa(len(r.namespaces))
		r.namespaces[prefix] = namespace
		r.out = append(r.out, prefix+":"+local)
	} else if strings.Contains(namespace, `"`) {
		return fmt.Errorf("the namespace %.100q is no URI", namespace)
	} else {
		r.out = append(r.out, `*[namespace-uri()="`+namespace+`"]`)
	}
	return nil
}

func (r *rewriter) other(t string) error {
	switch t {
	case "(":
		r.open = append(r.open, ")")
	case "[":
		r.open = append(r.open, "]")
	case ")", "]":
		if len(r.open) == 0 || r.open[len(r.open)-1] != t {
			return fmt.Errorf("a %q closes nothing", t)
		}
		r.open = r.open[:len(r.open)-1]
	case "-":
		t = " - " // it could be read as a part of the name before it
	}
	if slices.Contains(r.open, "]") {
		r.inner += 1 + len(t)/8
	}
	r.out = append(r.out, t)
	return nil
}
