package discovery

import (
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/beevik/etree"
	dsig "github.com/russellhaering/goxmldsig"

	"example.com/msh/internal/pki"
	"example.com/msh/internal/soap"
)

// verifySignature checks an enveloped signature with the certificate that it encloses, and returns what it covers.
// Whether the signer is trusted is left to the caller.
func verifySignature(answer *etree.Element) (signed *etree.Element, chain []*x509.Certificate, err error) {
	signature := soap.Child(answer, dsig.Namespace, "Signature")
	if signature == nil {
		return nil, nil, errors.New("it is not signed")
	}
	for _, el := range signature.FindElements("KeyInfo/X509Data/X509Certificate") {
		if cert := readCertificate(soap.Text(el)); cert != nil {
			chain = append(chain, cert)
		}
	}
	if len(chain) == 0 {
		return nil, nil, errors.New("its signature encloses no certificate")
	}
	for _, method := range answer.FindElements("//*[@Algorithm]") {
		if strings.HasSuffix(soap.PlainAttr(method, "Algorithm"), "sha1") {
			return nil, nil, errors.New("it is signed with SHA-1")
		}
	}
	// A reference to the whole document leaves out comments (XML Signature §4.4.3.3), which goxmldsig would digest.
	for _, el := range append(answer.FindElements("//*"), answer) {
		el.Child = slices.DeleteFunc(el.Child, func(t etree.Token) bool { _, comment := t.(*etree.Comment); return comment })
		el.ReindexChildren()
	}
	validation := dsig.NewDefaultValidationContext(&dsig.MemoryX509CertificateStore{Roots: chain[:1]})
	validation.Clock = dsig.NewFakeClockAt(chain[0].NotBefore) // the caller has better words for an expired one
	if signed, err = validation.Validate(answer); err != nil {
		return nil, nil, fmt.Errorf("its signature does not verify: %.300s", err.Error())
	}
	return signed, chain, nil
}

// readCertificate takes base64 of DER or of PEM, or PEM itself: SMPs publish all three. It returns nil for anything else.
func readCertificate(text string) *x509.Certificate {
	if len(text) > maxCertificate {
		return nil
	}
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		data = []byte(text)
	}
	if certs, err := pki.ParseCertificates(data); err == nil {
		return certs[0]
	}
	return nil
}

var nameComponent = regexp.MustCompile(`(?:\\.|"[^"]*"|[^,])+`)

// hasSubject compares distinguished names whatever their order, spacing and quoting. A common name alone will do.
func hasSubject(cert *x509.Certificate, name string) bool {
	components := func(name string) []string {
		list := nameComponent.FindAllString(strings.ToLower(name), -1)
		for i := range list {
			list[i] = strings.NewReplacer(" ", "", `"`, "", `\`, "").Replace(list[i])
		}
		slices.Sort(list)
		return list
	}
	return name != "" && (name == cert.Subject.CommonName || slices.Equal(components(name), components(cert.Subject.String())))
}
