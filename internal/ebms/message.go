// Package ebms reads, checks and writes the eb:Messaging header (ebMS3 §5.2).
package ebms

import (
	"cmp"
	"strings"
	"time"

	"github.com/beevik/etree"
	"github.com/google/uuid"

	"example.com/msh/signals"
)

// Identifiers of ebMS3 Core and Part 2.
const (
	Namespace = signals.Namespace

	DefaultMPC    = Namespace + "defaultMPC"
	DefaultRole   = Namespace + "defaultRole"
	InitiatorRole = Namespace + "initiator"
	ResponderRole = Namespace + "responder"

	// A message for TestService is processed but never delivered (ebMS3 §5.2.2.8).
	TestService = Namespace + "service"
	TestAction  = Namespace + "test"

	// NextMSH is the SOAP role of a header that travels through intermediaries (AS4 §4.3).
	NextMSH = "http://docs.oasis-open.org/ebxml-msg/ebms/v3.0/ns/part2/200811/nextmsh"
)

// The part properties that describe a payload, and the one compression type (AS4 §3.1).
const (
	PropertyMimeType        = "MimeType"        // the payload's media type before compression
	PropertyCharacterSet    = "CharacterSet"    // the character set of an XML payload
	PropertyCompressionType = "CompressionType" // always Gzip
	Gzip                    = "application/gzip"
)

// MaxMessageID is the most bytes that a MessageId or RefToMessageId may have. It is a key in the store.
const MaxMessageID = 1000

// Messaging is an eb:Messaging header as it was read.
type Messaging struct {
	Element      *etree.Element
	UserMessages []*UserMessage
	Signals      []*signals.Signal

	fault *Error // the first missing, repeated or unreadable element
}

// UserMessage is an eb:UserMessage. An empty optional field is an absent one.
type UserMessage struct {
	MPC            string // empty means DefaultMPC
	MessageID      string
	RefToMessageID string
	Timestamp      time.Time
	From, To       Party
	Agreement      Agreement
	Service        Service
	Action         string
	ConversationID string // always written; ENTSOG wants it empty
	Properties     []Property
	Parts          []PartInfo

	// Element is where the message was read from. Write ignores it.
	Element *etree.Element
}

// Party is eb:From or eb:To.
type Party struct {
	IDs  []PartyID
	Role string
}

// PartyID is one of a party's identifiers.
type PartyID struct{ ID, Type string }

// Agreement is an eb:AgreementRef.
type Agreement struct{ Value, Type, PMode string }

// Service is an eb:Service.
type Service struct{ Value, Type string }

// Property is a message or part property. Its Value keeps the white space it was sent with.
type Property struct{ Name, Value, Type string }

// PartInfo describes a payload. An Href that is empty or starts with # means the SOAP Body (ebMS3 §5.2.2.13).
type PartInfo struct {
	Href       string
	Properties []Property
}

// IsTest reports whether the message is for the test service.
func (u *UserMessage) IsTest() bool { return u.Service.Value == TestService }

// Property returns the trimmed value of the first part property of this name, or "".
func (p PartInfo) Property(name string) string {
	for _, property := range p.Properties {
		if property.Name == name {
			return strings.TrimSpace(property.Value)
		}
	}
	return ""
}

// NewMessageID returns a fresh uuid@domain. Whatever domain is, the result is an RFC 2822 msg-id without its
// brackets (ebMS3 §5.2.2.1) that needs no escaping in a URL.
func NewMessageID(domain string) string {
	const longestDomain = 200 // keeps the id within the 255 characters that other products store
	safe := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '.' || r == '_' {
			return r
		}
		return '-'
	}, domain)
	atoms := strings.FieldsFunc(safe[:min(len(safe), longestDomain)], func(r rune) bool { return r == '.' })
	return uuid.NewString() + "@" + cmp.Or(strings.Join(atoms, "."), "msh")
}
