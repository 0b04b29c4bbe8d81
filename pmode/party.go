package pmode

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"example.com/msh/internal/pki"
	"example.com/msh/internal/yamlfile"
)

// party is a party card.
type party struct {
	Side
	at          yamlfile.Value
	typeOmitted bool
	// broken keeps a fault in the card from being reported again for each P-Mode.
	broken bool
}

const wantName = "a name of letters, digits, '-', '_' and '.' that starts with a letter or '_'"

var ncName = regexp.MustCompile(`^[\pL_][\pL\p{Nd}\p{Mn}\p{Mc}_.·-]*$`)

func (l *loader) readParty(doc yamlfile.Value) {
	before := len(l.problems)
	m := doc.Map("party", "id", "type", "ids", "url", "errors_url", "certificates", "staged", "trust", "subject", "revocation")
	p := &party{at: m("party")}
	if p.Party = m("party").Match("", wantName, ncName.MatchString); p.Party == "" {
		if !m("party").IsSet() {
			m("party").Wantf(wantName)
		}
		return
	}
	p.Local = l.local[p.Party]
	p.readIDs(m)
	l.readEndpoint(&p.Side, m)
	l.readStaged(&p.Side, m("staged"))
	p.broken = len(l.problems) > before
	if first := l.parties[p.Party]; first != nil {
		p.at.Errorf("%s is already defined at %s", p.Party, position(first.at))
		return
	}
	l.parties[p.Party] = p
	l.partyNames = append(l.partyNames, p.Party)
}

func (p *party) readIDs(m yamlfile.Map) {
	idType := readIDType(m("type"), DefaultPartyType)
	p.typeOmitted = !m("type").IsSet()
	if !m("ids").IsSet() {
		p.IDs = []PartyID{{text(m("id"), p.Party), idType}}
		return
	}
	if m("id").IsSet() {
		m("id").Errorf("give id or ids, not both")
	}
	for i, v := range m("ids").List() {
		id := PartyID{Type: idType}
		if v.IsMap() {
			item := v.Map("id", "type")
			id = PartyID{required(item("id")), readIDType(item("type"), idType)}
			p.typeOmitted = p.typeOmitted && (i > 0 || !item("type").IsSet())
		} else {
			id.Value = required(v)
		}
		p.IDs = append(p.IDs, id)
	}
	if len(p.IDs) == 0 {
		m("ids").Errorf("want at least one id")
	}
}

func readIDType(v yamlfile.Value, def string) string {
	if t := v.String(def); !strings.EqualFold(t, None) {
		return t
	}
	return ""
}

// readEndpoint reads the keys that a card and a P-Mode's side share, over what s holds.
func (l *loader) readEndpoint(s *Side, m yamlfile.Map) {
	const wantURL = "an http:// or https:// address without a password"
	s.URL = m("url").Match(s.URL, wantURL, validURL)
	s.ErrorsURL = m("errors_url").Match(s.ErrorsURL, wantURL, validURL)
	// An agreement that names its certificates means those and no others
	// (ENTSOG AS4 §2.3.2), so the two keys are replaced together.
	if m("certificates").IsSet() || m("trust").IsSet() {
		s.Certificates, s.Staged, s.Trust = l.certificates(m("certificates")), nil, l.certificates(m("trust"))
	}
	s.Subject = text(m("subject"), s.Subject)
	s.Revocation = m("revocation").OneOf(s.Revocation, RevocationOff, RevocationIfPublished, RevocationRequired)
}

func (l *loader) readStaged(s *Side, v yamlfile.Value) {
	if !v.IsSet() {
		return
	}
	m := v.Map("sign_from", "certificates")
	s.Staged = l.certificates(m("certificates"))
	s.Certificates = slices.Concat(s.Certificates, s.Staged)
	var err error
	if s.SignFrom, err = time.Parse(time.RFC3339, m("sign_from").String("")); err != nil {
		m("sign_from").Wantf("a time with its zone, such as 2027-01-15T06:00:00Z")
	}
}

// withDefaults fills in what depends on the side's final ids and anchors.
func (s Side) withDefaults() Side {
	if len(s.Trust) > 0 {
		s.Revocation = cmp.Or(s.Revocation, RevocationIfPublished)
	}
	s.Revocation = cmp.Or(s.Revocation, RevocationOff)
	if s.Subject == "" && len(s.IDs) > 0 {
		s.Subject = s.IDs[0].Value
	}
	return s
}

func validURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil && !strings.Contains(s, " ")
}

// text reads a value that may be absent but not empty.
func text(v yamlfile.Value, def string) string {
	const faulty = "\x00"
	switch s := v.String(faulty); s {
	case "":
		v.Errorf("is empty; give a value or leave the key out")
	case faulty:
	default:
		return s
	}
	return def
}

func required(v yamlfile.Value) string {
	if !v.IsSet() {
		v.Errorf("is missing")
	}
	return text(v, "")
}

func position(v yamlfile.Value) string {
	file, line := v.Position()
	return fmt.Sprintf("%s:%d", file, line)
}

// Card describes a party for [Card.Render].
type Card struct {
	Party string
	// IDs defaults to the party's name, with the default type.
	IDs          []PartyID
	URL          string
	Certificates []*x509.Certificate
}

// Render returns the card as a file for pmodes/, with its certificates in place.
func (c Card) Render() ([]byte, error) {
	if !ncName.MatchString(c.Party) {
		return nil, fmt.Errorf("party: want %s, not %q", wantName, c.Party)
	}
	if c.URL != "" && !validURL(c.URL) {
		return nil, errors.New("url: want an http:// or https:// address without a password")
	}
	type id struct {
		ID   string `yaml:"id,omitempty"`
		Type string `yaml:"type,omitempty"`
	}
	doc := struct {
		Party        string   `yaml:"party"`
		One          id       `yaml:",inline"`
		IDs          []id     `yaml:"ids,omitempty"`
		URL          string   `yaml:"url,omitempty"`
		Certificates []string `yaml:"certificates,omitempty"`
	}{Party: c.Party, URL: c.URL}
	for _, p := range c.IDs {
		item := id{p.Value, cmp.Or(p.Type, None)}
		if p.Type == DefaultPartyType {
			item.Type = ""
		}
		doc.IDs = append(doc.IDs, item)
	}
	if len(doc.IDs) == 1 {
		doc.One, doc.IDs = doc.IDs[0], nil
	}
	for _, cert := range c.Certificates {
		doc.Certificates = append(doc.Certificates, string(pki.EncodeCertificates(cert)))
	}
	var out strings.Builder
	fmt.Fprintf(&out, "# The party card of %s. It holds no secrets: partners put it in their pmodes/.\n", c.Party)
	enc := yaml.NewEncoder(&out)
	enc.SetIndent(2)
	if err := errors.Join(enc.Encode(doc), enc.Close()); err != nil {
		return nil, err
	}
	return []byte(out.String()), nil
}
