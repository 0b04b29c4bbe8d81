package gateway

import (
	"context"
	"errors"

	"example.com/msh/signals"
	"example.com/msh/store"
)

// Retry sends a message again, with its MessageId and digests, and a new time for retries.
func (g *Gateway) Retry(ctx context.Context, id string) (*store.Message, error) {
	out, err := g.loadOutgoing(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return g.store.Retry(ctx, id, nil) // tells an inbound message from none
	} else if err != nil {
		return nil, err
	}
	return g.store.Retry(ctx, id, g.jobsFor(&out.Message, &out.terms))
}

// Cancel stops the attempts to send a message.
func (g *Gateway) Cancel(ctx context.Context, id string) (*store.Message, error) {
	return g.store.Cancel(ctx, id, &store.Failure{Code: string(signals.MissingReceipt), Side: sideLocal,
		Detail: "cancelled after an attempt that may have arrived"})
}
