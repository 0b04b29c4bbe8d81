package notify

import (
	"bytes"
	"cmp"
	"fmt"
	"math"

	"github.com/beevik/etree"

	"example.com/msh/internal/soap"
	"example.com/msh/notify/internal/xpath"
	"example.com/msh/store"
)

// XPath is an XPath 1.0 filter on a publication's payload, which is the document element. It holds if its value converts to true.
type XPath struct {
	Expression string            `json:"expression"`
	Namespaces map[string]string `json:"namespaces,omitempty"` // by prefix; an unprefixed name has no namespace
	AtElement  bool              `json:"at_element,omitempty"` // relative paths start at the document element, not at the root above it

	// If Envelope is set to a SOAP namespace, the document is an Envelope with the payload in its Body (WS-Eventing 2004/08 §3.1).
	// Its Header holds Action and MessageID in the namespace Addressing.
	Envelope   string `json:"envelope,omitempty"`
	Addressing string `json:"addressing,omitempty"`
}

// The filters of one subscription may take this many steps on a publication, and more for each of its bytes.
const (
	baseSteps    = 200_000
	stepsPerByte = 4
)

type filter struct {
	XPath
	compiled *xpath.Expr
}

func compileFilters(list []XPath) (filters []filter, err error) {
	for _, x := range list {
		compiled, err := xpath.Compile(x.Expression, x.Namespaces)
		if err != nil {
			return nil, fmt.Errorf("%w %.100q: %w", ErrXPath, x.Expression, err)
		}
		filters = append(filters, filter{x, compiled})
	}
	return filters, nil
}

// subject is a publication being matched. It is parsed once, when the first filter needs it.
type subject struct {
	publication *store.Publication
	payload     *etree.Element
	documents   map[[2]string]*xpath.Document // by Envelope and Addressing
}

func (s *subject) passes(e *entry) (bool, error) {
	if e.broken != nil {
		return false, e.broken
	}
	budget := baseSteps + stepsPerByte*len(s.publication.Body)
	for _, f := range e.filters {
		doc, err := s.document(f.XPath)
		if err != nil {
			return false, err
		}
		if holds, err := f.compiled.Holds(doc, f.AtElement, &budget); !holds {
			return false, err
		}
	}
	return true, nil
}

func (s *subject) document(x XPath) (*xpath.Document, error) {
	key := [2]string{x.Envelope, x.Addressing}
	if doc := s.documents[key]; doc != nil {
		return doc, nil
	}
	if s.payload == nil {
		// The limits were applied when it came in; declaring inherited prefixes may have taken it past them.
		const none = math.MaxInt32
		doc, err := soap.Parse(bytes.NewReader(s.publication.Body), "utf-8", soap.Limits{Size: none, Depth: none, Attributes: none, Prefixes: none})
		if err != nil {
			return nil, err
		}
		s.payload = doc.Root()
	}
	root := s.payload
	if x.Envelope != "" {
		root = etree.NewElement("S:Envelope")
		root.CreateAttr("xmlns:S", x.Envelope)
		header := root.CreateElement("S:Header")
		if x.Addressing != "" {
			header.CreateAttr("xmlns:wsa", x.Addressing)
			soap.AddText(header, "wsa:Action", cmp.Or(s.publication.Action, DefaultAction))
			soap.AddText(header, "wsa:MessageID", "urn:uuid:"+s.publication.ID)
		}
		root.CreateElement("S:Body").AddChild(s.payload)
	}
	s.documents = put(s.documents, key, xpath.NewDocument(root))
	return s.documents[key], nil
}
