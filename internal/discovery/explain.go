package discovery

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"example.com/msh/internal/identifier"
	"example.com/msh/internal/pki"
)

// Report is a lookup, step by step.
type Report struct {
	Steps    []Step
	Services []Service
	Err      error // why the steps end early
}

// Service is a document type that a participant has registered.
type Service struct {
	DocumentType identifier.ID
	Steps        []Step
	Offers       []Offer
	Err          error // why it has no offers
}

// Offer is an endpoint. Err says why nothing would be sent to it.
type Offer struct {
	*Endpoint
	Err error
}

const maxExplained = 200

// Explain asks afresh for all that a participant has registered. If q has a document type, it asks only for the
// registration that serves it.
func (c *Client) Explain(ctx context.Context, q Query, trust pki.Trust) Report {
	l := &lookup{Client: c, Query: q}
	var types []identifier.ID
	err := l.locate(ctx)
	if err == nil {
		types, err = l.documentTypes(ctx)
	}
	if err == nil && q.DocumentType.Value != "" {
		candidates := identifier.Candidates(q.DocumentType)
		if i := slices.IndexFunc(candidates, func(id identifier.ID) bool { return slices.Contains(types, id) }); i >= 0 {
			types = candidates[i : i+1]
		} else {
			err = failf(NotAccepted, "%s does not accept %s", q.Participant.Short(), q.DocumentType)
		}
	}
	r := Report{Steps: l.steps, Err: err, Services: make([]Service, len(types))}
	var wg sync.WaitGroup
	slots := make(chan struct{}, 8)
	for i, documentType := range types {
		if i >= maxExplained {
			r.Services[i] = Service{DocumentType: documentType, Err: failf(Refused, "only %d are asked for at once; name this one", maxExplained)}
			continue
		}
		slots <- struct{}{}
		wg.Go(func() {
			r.Services[i] = (&lookup{Client: c, Query: q, smp: l.smp}).explain(ctx, documentType, trust)
			<-slots
		})
	}
	wg.Wait()
	return r
}

func (l *lookup) explain(ctx context.Context, documentType identifier.ID, trust pki.Trust) Service {
	endpoints, err := l.metadata(ctx, documentType)
	if errors.Is(err, errNotFound) {
		err = failf(NotAccepted, "the SMP lists this document type, but has no record of it")
	}
	s := Service{DocumentType: documentType, Steps: l.steps, Err: err}
	for _, e := range endpoints {
		offer := Offer{Endpoint: e}
		switch {
		case e.Transport != l.Transport:
			offer.Err = failf(NotAccepted, "the transport is not %s", l.Transport)
		case !e.activeAt(time.Now()):
			offer.Err = failf(NotAccepted, "it is not active now: %s", e.describe())
		case len(trust.Anchors) == 0:
			offer.Err = failf(Refused, "no P-Mode discovers, so there is no CA to check its certificate against")
		default:
			offer.Err = l.checkEndpoint(ctx, l.Query, e, trust)
		}
		s.Offers = append(s.Offers, offer)
	}
	return s
}
