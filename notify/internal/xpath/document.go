package xpath

import (
	"strings"

	"github.com/antchfx/xpath"
	"github.com/beevik/etree"

	"example.com/msh/internal/soap"
)

// Document is a copy of a tree in which every move takes constant time. It is safe for concurrent use.
type Document struct{ nodes []node }

// instruction is the type of a processing instruction, for which the library has none.
const instruction xpath.NodeType = -1

// node stands in document order: an element, its attributes, then its children. Index 0 is the root, and so also means none.
type node struct {
	kind                            xpath.NodeType
	prefix, local, namespace, value string
	parent, child, previous, next   int32
	end                             int32 // past its last descendant
}

// NewDocument makes root the document element.
func NewDocument(root *etree.Element) *Document {
	d := &Document{nodes: []node{{kind: xpath.RootNode, child: 1}}}
	d.addElement(root, 0, map[string]string{})
	d.nodes[0].end = d.size()
	return d
}

func (d *Document) size() int32 { return int32(len(d.nodes)) }

// addElement is given the prefixes that have been looked up since the last declaration.
func (d *Document) addElement(el *etree.Element, parent int32, known map[string]string) {
	declares := func(a etree.Attr) bool { return a.Space == "xmlns" || a.Space == "" && a.Key == "xmlns" }
	for _, a := range el.Attr {
		if declares(a) {
			known = map[string]string{}
			break
		}
	}
	resolve := func(prefix string) string {
		if _, ok := known[prefix]; !ok {
			known[prefix] = soap.Namespace(el, prefix)
		}
		return known[prefix]
	}
	self := d.size()
	d.nodes = append(d.nodes, node{kind: xpath.ElementNode, prefix: el.Space, local: el.Tag, namespace: resolve(el.Space), parent: parent})
	for _, a := range el.Attr {
		if attr := (node{kind: xpath.AttributeNode, prefix: a.Space, local: a.Key, value: a.Value, parent: self}); !declares(a) {
			if a.Space != "" {
				attr.namespace = resolve(a.Space)
			}
			d.nodes = append(d.nodes, attr)
		}
	}
	var previous int32
	for _, child := range el.Child {
		at := d.size()
		switch child := child.(type) {
		case *etree.Element:
			d.addElement(child, self, known)
		case *etree.CharData:
			d.nodes = append(d.nodes, node{kind: xpath.TextNode, value: child.Data, parent: self})
		case *etree.Comment:
			d.nodes = append(d.nodes, node{kind: xpath.CommentNode, value: child.Data, parent: self})
		case *etree.ProcInst:
			d.nodes = append(d.nodes, node{kind: instruction, local: child.Target, value: child.Inst, parent: self})
		default:
			continue
		}
		if d.nodes[at].previous = previous; previous == 0 {
			d.nodes[self].child = at
		} else {
			d.nodes[previous].next = at
		}
		previous = at
	}
	d.nodes[self].end = d.size()
}

// walk is one evaluation.
type walk struct {
	nodes   []node
	budget  *int
	weights weights
}

// spend panics when the budget is gone, since the library has no other way to be stopped.
func (w *walk) spend(steps int) {
	if *w.budget -= steps; *w.budget < 0 {
		panic(ErrTooCostly)
	}
}

type navigator struct {
	*walk
	at int32
}

func (n *navigator) node() *node              { return &n.nodes[n.at] }
func (n *navigator) NodeType() xpath.NodeType { return n.node().kind }
func (n *navigator) LocalName() string        { return n.node().local }
func (n *navigator) Prefix() string           { return n.node().prefix }
func (n *navigator) NamespaceURL() string     { return n.node().namespace }
func (n *navigator) Identity() uint64         { return uint64(n.at) }
func (n *navigator) MoveToRoot()              { n.move(0, true) }
func (n *navigator) MoveToParent() bool       { return n.move(n.node().parent, n.at != 0) }
func (n *navigator) MoveToChild() bool        { return n.move(n.node().child, n.node().child != 0) }
func (n *navigator) MoveToNext() bool         { return n.move(n.node().next, n.node().next != 0) }
func (n *navigator) MoveToPrevious() bool     { return n.move(n.node().previous, n.node().previous != 0) }

func (n *navigator) MoveToFirst() bool {
	return n.move(n.nodes[n.node().parent].child, n.node().previous != 0)
}

func (n *navigator) MoveToNextAttribute() bool {
	return n.move(n.at+1, int(n.at)+1 < len(n.nodes) && n.nodes[n.at+1].kind == xpath.AttributeNode)
}

func (n *navigator) MoveTo(other xpath.NodeNavigator) bool {
	return n.move(other.(*navigator).at, true)
}

func (n *navigator) move(to int32, exists bool) bool {
	if n.spend(n.weights.step); exists {
		n.at = to
	}
	return exists
}

func (n *navigator) Copy() xpath.NodeNavigator {
	n.spend(n.weights.step)
	copied := *n
	return &copied
}

func (n *navigator) Value() string {
	value := n.node().value
	if end := n.node().end; end != 0 {
		n.spend(int(end-n.at) / 4)
		var b strings.Builder
		for i := n.at; i < end; i++ {
			if n.nodes[i].kind == xpath.TextNode {
				b.WriteString(n.nodes[i].value)
			}
		}
		value = b.String()
	}
	n.spend(n.weights.step + len(value)*n.weights.text/16)
	return value
}
