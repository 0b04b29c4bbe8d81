package xpath

import (
	"github.com/beevik/etree"

	"example.com/msh/internal/xmlscan"
)

const xmlNamespace = xmlscan.XMLNamespace

// Document is a copy of a tree in which every move takes constant time. It is safe for concurrent use.
type Document struct{ nodes []node }

type kind uint8

const (
	rootNode kind = iota
	elementNode
	attributeNode
	textNode
	commentNode
	instructionNode
)

// node stands in document order: an element, its attributes, then its children. Index 0 is the root, and so also means none.
type node struct {
	prefix, local, namespace, value string
	parent, child, previous, next   int32
	end                             int32 // past its last descendant
	kind                            kind
}

// NewDocument makes root the document element. It keeps the prefixes of root's ancestors.
func NewDocument(root *etree.Element) *Document {
	d := &Document{nodes: []node{{child: 1}}}
	scope := map[string]string{"xml": xmlNamespace}
	var inherit func(*etree.Element)
	inherit = func(el *etree.Element) {
		if el != nil {
			inherit(el.Parent())
			declare(el, scope)
		}
	}
	inherit(root.Parent())
	d.addElement(root, 0, scope)
	d.nodes[0].end = int32(len(d.nodes))
	return d
}

// declare adds an element's prefixes to the scope, and returns the bindings that they hide.
func declare(el *etree.Element, scope map[string]string) (hidden []xmlscan.Binding) {
	for _, a := range el.Attr {
		if prefix, ok := xmlscan.Declares(a.Space, a.Key); ok {
			hidden = append(hidden, xmlscan.Binding{Prefix: prefix, URI: scope[prefix]})
			scope[prefix] = a.Value
		}
	}
	return hidden
}

func (d *Document) add(n node) int32 {
	n.end = int32(len(d.nodes)) + 1
	d.nodes = append(d.nodes, n)
	return n.end - 1
}

func (d *Document) addElement(el *etree.Element, parent int32, scope map[string]string) int32 {
	hidden := declare(el, scope)
	self := d.add(node{kind: elementNode, prefix: el.Space, local: el.Tag, namespace: scope[el.Space], parent: parent})
	for _, a := range el.Attr {
		if _, declares := xmlscan.Declares(a.Space, a.Key); !declares {
			if at := d.add(node{kind: attributeNode, prefix: a.Space, local: a.Key, value: a.Value, parent: self}); a.Space != "" {
				d.nodes[at].namespace = scope[a.Space]
			}
		}
	}
	var previous, at int32
	for _, child := range el.Child {
		switch child := child.(type) {
		case *etree.Element:
			at = d.addElement(child, self, scope)
		case *etree.CharData:
			at = d.add(node{kind: textNode, value: child.Data, parent: self})
		case *etree.Comment:
			at = d.add(node{kind: commentNode, value: child.Data, parent: self})
		case *etree.ProcInst:
			at = d.add(node{kind: instructionNode, local: child.Target, value: child.Inst, parent: self})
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
	d.nodes[self].end = int32(len(d.nodes))
	for _, b := range hidden {
		scope[b.Prefix] = b.URI
	}
	return self
}
