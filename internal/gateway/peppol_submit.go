package gateway

import (
	"cmp"
	"io"
	stdmime "mime"
	"slices"
	"strings"

	"github.com/google/uuid"

	"example.com/msh/internal/identifier"
	"example.com/msh/internal/sbdh"
	"example.com/msh/internal/xmlscan"
	"example.com/msh/pmode"
	"example.com/msh/store"
)

// business is a submitted document, spooled: its parties may come after a large attachment, and the envelope needs them first.
type business struct {
	Payload
	blob               *store.Blob
	mediaType, charset string
	xml                *sbdh.Document // nil if it is not XML
}

// envelop replaces a submission's one payload by its Peppol envelope, and returns the envelope's header.
func (g *Gateway) envelop(sub *Submission, leg *pmode.Leg, sender, receiver identifier.ID, spool *store.Spool) (h sbdh.Header, err error) {
	if slices.ContainsFunc(sub.Properties, func(p store.Property) bool { return p.Name == "trackingIdentifier" }) {
		return h, invalid("properties", "profile peppol forbids trackingIdentifier (Peppol AS4 2.0.3)")
	}
	b, err := spoolBusiness(sub, leg, spool)
	if err != nil {
		return h, err
	}
	if err := b.read(g.scanLimits(), cmp.Or(sub.DocumentType, sub.Action) != ""); err != nil {
		return h, err
	}
	if h, err = b.header(sub, sender, receiver); err != nil {
		return h, err
	}
	if err := b.wrap(h); err != nil {
		return h, err
	}
	sub.Payloads = func(yield func(Payload, error) bool) { yield(b.Payload, nil) }
	return h, nil
}

func (g *Gateway) scanLimits() xmlscan.Limits {
	l := g.config.Limits
	return xmlscan.Limits{Depth: l.Depth, Attributes: l.Attributes, Prefixes: l.Prefixes}
}

func spoolBusiness(sub *Submission, leg *pmode.Leg, spool *store.Spool) (b *business, err error) {
	notOne := invalid("payloads", "a Peppol message carries one business document")
	if sub.Payloads == nil {
		return nil, notOne
	}
	for payload, err := range sub.Payloads {
		switch {
		case err != nil:
			return nil, err
		case b != nil:
			return nil, notOne
		case payload.InBody:
			return nil, invalid("payloads[0].in_body", "profile peppol forbids a payload in the SOAP Body (Peppol AS4 2.0.3)")
		}
		b = &business{Payload: payload, blob: spool.NewBlob()}
		measured := newMeter()
		if _, err := io.Copy(io.MultiWriter(b.blob, measured), submitBudget(leg).reader(payload.Content)); err != nil {
			return nil, err
		}
		b.essence = measured.sum()
	}
	if b == nil {
		return nil, notOne
	}
	return b, b.blob.Close()
}

// read finds out whether the document is XML. One without a telling media type is, unless it fails to parse and its
// document type is given.
func (b *business) read(limits xmlscan.Limits, typeGiven bool) error {
	mediaType, params, err := stdmime.ParseMediaType(cmp.Or(b.ContentType, octetStream))
	if err != nil {
		return invalid("payloads[0].content_type", "%q is not a media type such as application/xml", b.ContentType)
	}
	b.mediaType, b.charset = mediaType, params["charset"]
	isXML := strings.HasSuffix(mediaType, "/xml") || strings.HasSuffix(mediaType, "+xml")
	if mediaType == "application/x-www-form-urlencoded" { // what tools fill in unasked
		b.mediaType = octetStream
	}
	if !isXML && b.mediaType != octetStream && typeGiven {
		return nil
	}
	limits.Depth = max(limits.Depth-1, 1) // the envelope adds a level
	b.xml, err = sbdh.Read(b.blob.Reader(), xmlscan.Options{Charset: b.charset, Limits: limits})
	switch {
	case is[*xmlscan.LimitError](err):
		return &SubmitError{ErrorTooLarge, "payloads[0]", err.Error()}
	case is[sbdh.Error](err), is[*xmlscan.SyntaxError](err) && isXML:
		return invalid("payloads[0]", "%v", err)
	case is[*xmlscan.SyntaxError](err) && !typeGiven:
		return invalid("document_type", "give it, since the document is not XML (%v)", err)
	case is[*xmlscan.SyntaxError](err):
		return nil
	}
	return err
}

// header joins what is given with what the document says. What is given beats a bare document, and must agree with an SBDH.
func (b *business) header(sub *Submission, sender, receiver identifier.ID) (h sbdh.Header, err error) {
	var facts sbdh.Facts
	ready := sbdh.Header{InstanceID: uuid.NewString()}
	if b.xml != nil && b.xml.Header != nil {
		ready = *b.xml.Header
	} else if b.xml != nil {
		facts = b.xml.Facts
	}
	settle := func(field, place string, parse func(string) (identifier.ID, error), read string, given ...string) (id identifier.ID) {
		if err == nil {
			id, err = agreed(field, parse, given...)
		}
		if err == nil && id.Value == "" {
			id, err = agreed(field, parse, read)
		}
		if err == nil && id.Value == "" {
			err = invalid(field, "give it, since the document is not a UBL invoice or credit note with %s", place)
		}
		return id
	}
	h = sbdh.Header{
		InstanceID:   ready.InstanceID,
		Sender:       settle("sender", "its sender's EndpointID", identifier.Participant, facts.Sender, sender.String(), ready.Sender.String()),
		Receiver:     settle("receiver", "its receiver's EndpointID", identifier.Participant, facts.Receiver, receiver.String(), ready.Receiver.String()),
		DocumentType: settle("document_type", "a CustomizationID", identifier.DocumentType, facts.DocumentType, sub.DocumentType, sub.Action, ready.DocumentType.String()),
		Process:      settle("process", "a ProfileID", identifier.Process, facts.Process, sub.Process, sub.Service, ready.Process.String()),
		Country:      cmp.Or(strings.ToUpper(sub.Country), ready.Country, facts.SenderCountry),
	}
	switch {
	case err != nil:
	case strings.Contains(h.DocumentType.Value, "*"):
		err = invalid("document_type", "a * belongs in an SMP's registration, and not in a document's type")
	case b.xml != nil && b.xml.Header != nil && (h.Country != ready.Country || h.Country == ""):
		err = invalid("country", "the SBDH must have the sender's country as its scope COUNTRY_C1 (Envelope §2.5)")
	case !sbdh.ValidCountry(h.Country):
		err = invalid("country", "give the sender's country as a code such as BE; the document has %q", facts.SenderCountry)
	}
	return h, err
}

// wrap turns the Payload into the envelope.
func (b *business) wrap(h sbdh.Header) (err error) {
	b.Content, b.ContentType, b.Filename = b.blob.Reader(), "application/xml", ""
	d := b.xml
	switch {
	case d == nil:
		d = &sbdh.Document{Content: sbdh.Content{Form: sbdh.Binary, MediaType: b.mediaType, Charset: b.charset}}
		var isText bool
		textual := strings.HasPrefix(b.mediaType, "text/") || strings.HasPrefix(b.mediaType, "application/edi")
		if textual && (b.charset == "" || strings.EqualFold(b.charset, "utf-8")) {
			isText, err = sbdh.IsText(b.blob.Reader())
		}
		if isText {
			d.Form, b.Content = sbdh.Text, sbdh.WrapText(h, b.Content, b.mediaType)
		} else {
			b.Content = sbdh.WrapBinary(h, b.Content, b.mediaType, b.charset)
		}
	case d.Header == nil:
		b.Content, err = sbdh.WrapXML(h, d, b.Content, b.charset)
	case b.charset != "":
		b.ContentType = stdmime.FormatMediaType(b.ContentType, map[string]string{"charset": b.charset})
	}
	b.essence, b.document = b.essence+h.Country, documentOf(h, d)
	return err
}

func documentOf(h sbdh.Header, d *sbdh.Document) *store.Document {
	stored := &store.Document{
		InstanceID: h.InstanceID, Sender: h.Sender.Short(), Receiver: h.Receiver.Short(), DocumentType: h.DocumentType.String(),
		Process: h.Process.String(), ContentType: "application/xml", Form: string(d.Form), Namespaces: d.Namespaces,
	}
	if sbdh.ValidCountry(h.Country) {
		stored.SenderCountry = h.Country
	}
	if buyer, _ := identifier.Participant(d.Facts.Receiver); buyer == h.Receiver && sbdh.ValidCountry(d.Facts.ReceiverCountry) {
		stored.ReceiverCountry = d.Facts.ReceiverCountry
	}
	if d.Form != sbdh.XML {
		mediaType, params, err := stdmime.ParseMediaType(d.MediaType)
		if err != nil || !strings.Contains(mediaType, "/") {
			mediaType, params = octetStream, map[string]string{}
		}
		if d.Form == sbdh.Text {
			params["charset"] = "utf-8"
		} else if knownCharset(d.Charset) {
			params["charset"] = d.Charset
		}
		stored.ContentType = stdmime.FormatMediaType(mediaType, params)
	}
	return stored
}
