package discovery

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/beevik/etree"

	"example.com/msh/internal/identifier"
	"example.com/msh/internal/pki"
	"example.com/msh/internal/soap"
)

// The two dialects differ in their namespaces, and in the element that holds an endpoint's address.
const (
	peppolSMP = "http://busdox.org/serviceMetadata/publishing/1.0/"
	oasisSMP  = "http://docs.oasis-open.org/bdxr/ns/SMP/2016/05"

	maxAnswer      = 1 << 20
	maxCertificate = 16 << 10 // in base64; the cache holds one for each entry
)

var errNotFound = errors.New("the SMP answers HTTP 404")

// segment encodes every reserved character, as SMPs expect.
func segment(id identifier.ID) string {
	return strings.ReplaceAll(url.QueryEscape(id.String()), "+", "%20")
}

// get fetches an SMP's document, whose root must have a given name.
func (l *lookup) get(ctx context.Context, address, root string) (*etree.Element, error) {
	if err := l.checkURL(address, l.HTTPS); err != nil {
		return nil, fmt.Errorf("the SMP of %s: %w", l.Participant.Short(), err)
	}
	l.note("smp request", "GET %s", address)
	body, charset, err := l.download(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("%.700s: %w", address, err)
	}
	doc, err := soap.Parse(bytes.NewReader(body), charset, soap.Limits{Size: maxAnswer, Depth: 32})
	if _, past := errors.AsType[*soap.LimitError](err); past {
		return nil, failf(Refused, "%.700s: %v", address, err)
	}
	// What is no SMP's answer at all is a maintenance page, or a proxy's.
	if err != nil {
		return nil, failf(Unavailable, "%.700s: the answer is not XML: %v", address, err)
	}
	el := doc.Root()
	if ns := el.NamespaceURI(); ns != peppolSMP && ns != oasisSMP {
		return nil, failf(Unavailable, "%.700s: the answer is <%.100s>, of neither Peppol SMP 1 nor OASIS SMP 1.0", address, el.Tag)
	} else if el.Tag != root {
		return nil, failf(Refused, "%.700s: the answer is a %.100s, not a %s", address, el.Tag, root)
	}
	return el, nil
}

func (l *lookup) download(ctx context.Context, address string) (body []byte, charset string, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.opts.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, "", err
	}
	request.Header.Set("User-Agent", "msh")
	response, err := l.HTTP.Do(request)
	if err != nil {
		return nil, "", errors.Unwrap(err) // which leaves out the URL
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	switch {
	case response.StatusCode == http.StatusNotFound:
		return nil, "", errNotFound
	case response.StatusCode != http.StatusOK:
		return nil, "", fmt.Errorf("the SMP answers HTTP %d", response.StatusCode)
	case len(body) > maxAnswer:
		return nil, "", failf(Refused, "the answer exceeds the limit of %d bytes", maxAnswer)
	}
	_, params, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return body, params["charset"], err
}

// documentTypes reads the ServiceGroup. It is not signed, so it only says where to look.
func (l *lookup) documentTypes(ctx context.Context) (list []identifier.ID, err error) {
	group, err := l.get(ctx, l.smp+"/"+segment(l.Participant), "ServiceGroup")
	if errors.Is(err, errNotFound) {
		return nil, failf(NotRegistered, "%s is not registered: DNS names the SMP %s, which does not know it", l.Participant.Short(), l.smp)
	} else if err != nil {
		return nil, err
	}
	if err := l.checkParticipant(group); err != nil {
		return nil, err
	}
	for _, reference := range group.FindElements("ServiceMetadataReferenceCollection/ServiceMetadataReference") {
		href := soap.PlainAttr(reference, "href")
		if at := strings.LastIndex(href, "/services/"); at >= 0 {
			if text, err := url.PathUnescape(href[at+len("/services/"):]); err == nil {
				list = append(list, identifier.Split(text, ""))
			}
		}
	}
	l.note("service group", "document types: %d", len(list))
	return list, nil
}

// metadata returns the verified endpoints for a document type. It follows one Redirect.
func (l *lookup) metadata(ctx context.Context, documentType identifier.ID) ([]*Endpoint, error) {
	metadata, _, err := l.getSigned(ctx, l.smp+"/"+segment(l.Participant)+"/services/"+segment(documentType))
	if err != nil {
		return nil, err
	}
	if redirect := metadata.SelectElement("Redirect"); redirect != nil {
		if metadata, err = l.follow(ctx, redirect); err != nil {
			return nil, err
		}
	}
	info := metadata.SelectElement("ServiceInformation")
	if info == nil {
		return nil, failf(Refused, "the SMP's answer has no ServiceInformation; a second Redirect is not followed")
	}
	if err := l.checkParticipant(info); err != nil {
		return nil, err
	}
	// Some SMPs resolve a wildcard themselves.
	if got := idOf(info, "DocumentIdentifier"); !slices.Contains(identifier.Candidates(documentType), got) {
		return nil, failf(Refused, "the SMP's answer is about another document type, %.600q", got)
	}
	var endpoints []*Endpoint
	for _, process := range info.FindElements("ProcessList/Process") {
		for _, el := range process.FindElements("ServiceEndpointList/Endpoint") {
			e, err := readEndpoint(el, idOf(process, "ProcessIdentifier"))
			if err != nil {
				return nil, err
			}
			endpoints = append(endpoints, e)
		}
	}
	return endpoints, nil
}

func (l *lookup) follow(ctx context.Context, redirect *etree.Element) (*etree.Element, error) {
	metadata, signer, err := l.getSigned(ctx, soap.PlainAttr(redirect, "href"))
	if err != nil {
		return nil, err
	}
	if want := textOf(redirect, "CertificateUID"); !hasSubject(signer, want) {
		return nil, failf(Refused, "the Redirect names the SMP %.200q, but %.200q signed the answer", want, signer.Subject)
	}
	return metadata, nil
}

// getSigned returns ServiceMetadata as its signature covers it.
func (l *lookup) getSigned(ctx context.Context, address string) (metadata *etree.Element, signer *x509.Certificate, err error) {
	answer, err := l.get(ctx, address, "SignedServiceMetadata")
	if err != nil {
		return nil, nil, err
	}
	signed, chain, err := verifySignature(answer)
	if err != nil {
		return nil, nil, failf(Refused, "the answer of the SMP of %s: %v", l.Participant.Short(), err)
	}
	if err := l.verify(ctx, "the SMP of "+l.Participant.Short(), chain, l.opts.Trust, pki.Sign); err != nil {
		return nil, nil, err
	}
	l.note("signature", "verified, by %s", chain[0].Subject)
	if metadata = signed.SelectElement("ServiceMetadata"); metadata == nil {
		return nil, nil, failf(Refused, "the SMP's answer has no ServiceMetadata")
	}
	return metadata, chain[0], nil
}

func (l *lookup) checkParticipant(parent *etree.Element) error {
	written := idOf(parent, "ParticipantIdentifier")
	if got, _ := identifier.Participant(written.String()); got != l.Participant {
		return failf(Refused, "the SMP's answer is about another participant, %.200q", written)
	}
	return nil
}

func readEndpoint(el *etree.Element, process identifier.ID) (*Endpoint, error) {
	e := &Endpoint{Process: process, Transport: strings.Clone(soap.PlainAttr(el, "transportProfile")),
		URL: cmp.Or(textOf(el, "EndpointURI"), textOf(el, "EndpointReference/Address"))}
	e.Certificate = readCertificate(textOf(el, "Certificate"))
	for name, to := range map[string]*time.Time{"ServiceActivationDate": &e.From, "ServiceExpirationDate": &e.Until} {
		var err error
		if text := textOf(el, name); text != "" {
			if *to, err = soap.ParseTime(text); err != nil {
				return nil, failf(Refused, "the SMP's %s is %.100q, which is no time", name, text)
			}
		}
	}
	return e, nil
}

// textOf is empty for an element that is missing. It is a copy, so that a cached value does not hold on to the answer.
func textOf(parent *etree.Element, path string) string {
	if el := parent.FindElement(path); el != nil {
		return strings.Clone(soap.Text(el))
	}
	return ""
}

func idOf(parent *etree.Element, name string) identifier.ID {
	if el := parent.SelectElement(name); el != nil {
		return identifier.ID{Scheme: strings.Clone(soap.PlainAttr(el, "scheme")), Value: textOf(parent, name)}
	}
	return identifier.ID{}
}
