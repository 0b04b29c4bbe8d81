// Package discovery finds a participant's access point: its SMP by DNS (OASIS BDXL), and the address and
// certificate at that SMP (Peppol SMP 1, or OASIS SMP 1.0).
package discovery

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/msh/internal/cache"
	"example.com/msh/internal/identifier"
	"example.com/msh/internal/pki"
)

// Kind tells failures apart. Only Unavailable can pass by itself.
type Kind string

// The kinds, which are also the codes that a backend sees.
const (
	NotRegistered Kind = "not_registered"
	NotAccepted   Kind = "document_type_not_accepted"
	Unavailable   Kind = "discovery_unavailable"
	Refused       Kind = "discovery_refused" // an answer, address or certificate that cannot be trusted
)

// Error is every failure of a lookup.
type Error struct {
	Kind   Kind
	Detail string
}

func (e *Error) Error() string { return e.Detail }

func failf(kind Kind, format string, args ...any) *Error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}

// KindOf returns the kind of an error of this package, or of a Transport. Any other is Unavailable.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Unavailable
}

// Options describe one network.
type Options struct {
	Zone    string
	Servers []string // of DNS, as HOST:PORT; the system's by default
	// Trust says who may sign an SMP's answers.
	Trust    pki.Trust
	Verifier *pki.Verifier
	Allow    Allowed
	// Base is the model of the transports to SMPs and access points. Its dialler is replaced.
	Base           *http.Transport
	ConnectTimeout time.Duration
	Timeout        time.Duration // of one DNS or SMP request
	CacheSize      int
	CacheTTL       time.Duration
}

// Client is safe for concurrent use.
type Client struct {
	// HTTP reaches public addresses and allowed ones, and follows no redirect.
	HTTP *http.Client

	opts      Options
	endpoints *cache.Cache[Query, *Endpoint]
}

// New makes no connection.
func New(opts Options) *Client {
	return &Client{opts: opts, endpoints: cache.New[Query, *Endpoint](opts.CacheSize, 0, time.Now), HTTP: &http.Client{
		Transport:     newGuard(opts),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Query says what is to be sent, and how.
type Query struct {
	Participant, DocumentType, Process identifier.ID
	Transport                          string // the SMP's transportProfile
	HTTPS                              bool   // is required of the SMP and the access point, unless they are Allowed
}

// Endpoint is where a participant takes one kind of document.
type Endpoint struct {
	Process     identifier.ID
	Transport   string
	URL         string
	Certificate *x509.Certificate // nil if the SMP gives none that can be read
	From, Until time.Time         // either may be zero
}

func (e *Endpoint) activeAt(t time.Time) bool {
	return !t.Before(e.From) && (e.Until.IsZero() || t.Before(e.Until))
}

// Find returns an endpoint whose certificate is good under trust now. Its errors are of type *Error.
func (c *Client) Find(ctx context.Context, q Query, trust pki.Trust) (*Endpoint, error) {
	e, err := c.endpoints.Get(ctx, q, func(ctx context.Context) (*Endpoint, time.Time, error) {
		return (&lookup{Client: c, Query: q}).find(ctx)
	})
	if err == nil {
		if err = c.checkEndpoint(ctx, q, e, trust); err != nil {
			c.Forget(q)
		}
	}
	if err != nil {
		return nil, &Error{KindOf(err), err.Error()}
	}
	return e, nil
}

// Forget has the next Find ask again.
func (c *Client) Forget(q Query) { c.endpoints.Forget(q) }

func (c *Client) checkEndpoint(ctx context.Context, q Query, e *Endpoint, trust pki.Trust) error {
	if err := c.checkURL(e.URL, q.HTTPS); err != nil {
		return fmt.Errorf("the access point of %s: %w", q.Participant.Short(), err)
	}
	if e.Certificate == nil || e.Certificate.Subject.CommonName == "" {
		return failf(Refused, "the SMP gives no readable certificate with a common name for the access point of %s", q.Participant.Short())
	}
	return c.verify(ctx, "the access point of "+q.Participant.Short(), []*x509.Certificate{e.Certificate}, trust, pki.Encrypt)
}

func (c *Client) verify(ctx context.Context, whose string, chain []*x509.Certificate, trust pki.Trust, usage pki.Usage) error {
	err := c.opts.Verifier.Verify(ctx, chain, trust, usage)
	if _, unknown := errors.AsType[*pki.StatusUnknownError](err); unknown || err != nil && ctx.Err() != nil {
		return failf(Unavailable, "%s: %v", whose, err)
	} else if err != nil {
		return failf(Refused, "%s: %v", whose, err)
	}
	return nil
}

// lookup is one search for a participant.
type lookup struct {
	*Client
	Query
	smp   string // its base URL
	steps []Step
}

// Step is one thing that a lookup did.
type Step struct{ Name, Detail string }

func (l *lookup) note(name, format string, args ...any) {
	l.steps = append(l.steps, Step{name, fmt.Sprintf(format, args...)})
}

// find also returns until when its result holds.
func (l *lookup) find(ctx context.Context) (_ *Endpoint, until time.Time, err error) {
	if err := l.locate(ctx); err != nil {
		return nil, until, err
	}
	endpoints, err := l.metadata(ctx, l.DocumentType)
	if errors.Is(err, errNotFound) {
		// The list tells an unknown participant from an unknown document type, and shows the wildcards.
		endpoints, err = l.metadataByList(ctx)
	}
	if err != nil {
		return nil, until, err
	}
	return l.choose(endpoints, time.Now())
}

func (l *lookup) metadataByList(ctx context.Context) ([]*Endpoint, error) {
	accepted, err := l.documentTypes(ctx)
	if err != nil {
		return nil, err
	}
	for _, candidate := range identifier.Candidates(l.DocumentType)[1:] {
		if slices.Contains(accepted, candidate) {
			if endpoints, err := l.metadata(ctx, candidate); !errors.Is(err, errNotFound) {
				return endpoints, err
			}
		}
	}
	return nil, failf(NotAccepted, "%s does not accept %s; it accepts %s", l.Participant.Short(), l.DocumentType, listed(accepted))
}

func (l *lookup) choose(endpoints []*Endpoint, now time.Time) (chosen *Endpoint, until time.Time, err error) {
	until = now.Add(l.opts.CacheTTL)
	var offers []string
	for _, e := range endpoints {
		offers = append(offers, e.describe())
		if !l.fits(e) {
			continue
		}
		for _, change := range []time.Time{e.From, e.Until} {
			if change.After(now) && change.Before(until) {
				until = change
			}
		}
		// During a move, the endpoint that began last is the new one.
		if e.activeAt(now) && (chosen == nil || e.From.After(chosen.From)) {
			chosen = e
		}
	}
	if chosen == nil {
		return nil, until, failf(NotAccepted, "%s has no active endpoint for process %s over %s; for this document type it has %s",
			l.Participant.Short(), l.Process, l.Transport, listed(offers))
	}
	return chosen, until, nil
}

func (q Query) fits(e *Endpoint) bool { return e.Transport == q.Transport && e.Process == q.Process }

func (e *Endpoint) describe() string {
	text := fmt.Sprintf("%s over %s", e.Process, e.Transport)
	if !e.From.IsZero() {
		text += " from " + e.From.UTC().Format(time.RFC3339)
	}
	if !e.Until.IsZero() {
		text += " until " + e.Until.UTC().Format(time.RFC3339)
	}
	return text
}

func listed[T any](items []T) string {
	const shown = 8
	var texts []string
	for _, item := range items[:min(len(items), shown)] {
		texts = append(texts, fmt.Sprintf("%.600s", fmt.Sprint(item)))
	}
	if len(items) > shown {
		texts = append(texts, fmt.Sprintf("and %d more", len(items)-shown))
	}
	return cmp.Or(strings.Join(texts, ", "), "none")
}
