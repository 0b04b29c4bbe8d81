//go:build interop

package interop

// PMode is phase4's view of one flow of UserMessages from From to To. Own says which of the two it is.
// A received message must match the party ids, Service, Action and Agreement; the rest is only reported.
type PMode struct {
	SOAP          string   `json:"soap,omitempty"` // "1.2" (default) or "1.1"
	From          Party    `json:"from"`
	To            Party    `json:"to"`
	Service       string   `json:"service"`
	ServiceType   string   `json:"service_type,omitempty"`
	Action        string   `json:"action"`
	Agreement     string   `json:"agreement,omitempty"`
	AgreementType string   `json:"agreement_type,omitempty"`
	MPC           string   `json:"mpc,omitempty"`
	Security      Security `json:"security"`
	Own           Keys     `json:"own"`
	Partner       Keys     `json:"partner"`
	// Refuse is the code of the Error, such as "EBMS:0004", that answers each pushed message.
	Refuse string `json:"refuse,omitempty"`
	// Callback answers a pushed message with 204, leaving the Receipt to Endpoint.SendReceipt.
	Callback bool `json:"callback,omitempty"`
	// Large lets phase4 decrypt parts beyond a few megabytes, for which Java 17's AES-GCM is too slow.
	// It switches the whole JVM to Bouncy Castle's from then on, so keep it out of benchmarks of small messages.
	Large bool `json:"large,omitempty"`
	// Peppol adds to Report.Problems what phase4's Peppol validator and SBDH reader find. It refuses nothing.
	Peppol bool `json:"peppol,omitempty"`
	// Discard is for benchmarks: pushed payloads are read to their end, and nothing is hashed or reported.
	Discard bool `json:"discard,omitempty"`
}

// Party is an eb:From or eb:To. Role defaults to initiator for From and to responder for To, even under pull.
type Party struct {
	ID   string `json:"id"`
	Type string `json:"type,omitempty"`
	Role string `json:"role,omitempty"`
}

// Security is what phase4 applies when it sends. When it receives, it refuses another signature or content
// encryption algorithm, but not their absence: check Report.Signed and Report.Decrypted.
type Security struct {
	// Signature is "rsa-sha-256", "ecdsa-sha-256", "eddsa-ed25519", "rsa-sha-1" (sending only), or empty for none.
	Signature string `json:"signature,omitempty"`
	// SignReference is "bst" (default), "pkipath", "issuer-serial", "ski" or "thumbprint".
	SignReference string `json:"sign_reference,omitempty"`
	// Encryption is "aes128-gcm", "aes256-gcm", "aes128-cbc", "aes256-cbc", or empty for none.
	Encryption string `json:"encryption,omitempty"`
	// KeyTransport is "rsa-oaep" (default; SHA-256), "rsa-oaep-mgf1p" (SHA-1), "x25519-hkdf", "ecdh-hkdf" or
	// "ecdh-concatkdf". Key agreement wraps with AES-128.
	KeyTransport string `json:"key_transport,omitempty"`
	// EncryptReference is "bst" (default), "issuer-serial", "ski", "thumbprint", or "x509-ski"
	// (a bare ds:X509SKI, which phase4 sends but refuses to receive under WS-I BSP R5426).
	EncryptReference string `json:"encrypt_reference,omitempty"`
	// Timestamp adds an unsigned wsu:Timestamp to pushed messages and PullRequests.
	Timestamp bool `json:"timestamp,omitempty"`
	// Token goes with pushed messages and PullRequests, and is then what authorises a partner's pull.
	Token *Token `json:"token,omitempty"`
}

// Token is a UsernameToken.
type Token struct {
	Username string `json:"username"`
	Password string `json:"password"`
	Digest   bool   `json:"digest,omitempty"` // with nonce and creation time
	Role     string `json:"role,omitempty"`   // "ebms" puts it into a Security header of its own
}

// Message is a UserMessage to send. With both Parts and Body, phase4 encrypts only the parts.
type Message struct {
	MessageID      string     `json:"message_id,omitempty"` // random by default
	RefToMessageID string     `json:"ref_to_message_id,omitempty"`
	ConversationID *string    `json:"conversation_id,omitempty"` // random if nil
	Properties     []Property `json:"properties,omitempty"`
	Parts          []Part     `json:"parts,omitempty"`
	Body           string     `json:"body,omitempty"` // XML for the SOAP Body
}

// Property is an eb:Property of a message.
type Property struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Type  string `json:"type,omitempty"`
}

// Part is an attachment to send.
type Part struct {
	File        string            `json:"file"`
	ContentType string            `json:"content_type"`
	ContentID   string            `json:"content_id,omitempty"` // random by default
	Gzip        bool              `json:"gzip,omitempty"`
	Properties  map[string]string `json:"properties,omitempty"`
}

// Exchange is the outcome of a request that phase4 made.
type Exchange struct {
	MessageID string `json:"message_id"` // of the request
	Status    int    `json:"status"`
	Response  Report `json:"response"` // zero when the response has no body
	Text      string `json:"text"`     // the start of the response's body
}

// Report is what phase4 made of an incoming message.
type Report struct {
	Kind           string  `json:"kind"` // "UserMessage", "Receipt", "Error", "PullRequest", or empty if unreadable
	SOAP           string  `json:"soap"`
	MessageID      string  `json:"message_id"`
	RefToMessageID string  `json:"ref_to_message_id"`
	MPC            string  `json:"mpc"`
	User           User    `json:"user"`
	Errors         []Error `json:"errors"` // of an Error signal
	Signed         bool    `json:"signed"` // a trusted signature verified
	Signer         string  `json:"signer"` // its certificate's subject
	// References lists the URIs that the signature covers; phase4 demands none in particular.
	References []string `json:"references"`
	Decrypted  bool     `json:"decrypted"`
	Token      bool     `json:"token"` // a UsernameToken verified
	// NonRepudiation says that a Receipt holds exactly the references that phase4 signed.
	NonRepudiation bool `json:"non_repudiation"`
	// Problems holds phase4's reasons for refusing the message; it is empty for an accepted one.
	Problems []string `json:"problems"`
}

// Acknowledges says that the report is of a signed Receipt over the digests of that message.
func (r Report) Acknowledges(messageID string) bool {
	return r.Kind == "Receipt" && r.RefToMessageID == messageID && r.Signed && r.NonRepudiation
}

// User is a received UserMessage.
type User struct {
	From           Party      `json:"from"`
	To             Party      `json:"to"`
	Service        string     `json:"service"`
	ServiceType    string     `json:"service_type"`
	Action         string     `json:"action"`
	Agreement      string     `json:"agreement"`
	AgreementType  string     `json:"agreement_type"`
	ConversationID string     `json:"conversation_id"`
	Properties     []Property `json:"properties"`
	Payloads       []Payload  `json:"payloads"`
	Body           string     `json:"body"` // the SOAP Body's first node, written out again
}

// Payload is a received attachment, decrypted and decompressed.
type Payload struct {
	ContentID   string            `json:"content_id"`
	ContentType string            `json:"content_type"`
	Size        int64             `json:"size"`
	SHA256      string            `json:"sha256"` // hex
	Properties  map[string]string `json:"properties"`
}

// Error is an eb:Error.
type Error struct {
	Code     string `json:"code"`
	Severity string `json:"severity"`
	Detail   string `json:"detail"`
}
