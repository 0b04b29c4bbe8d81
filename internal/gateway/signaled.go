package gateway

import (
	"cmp"
	"context"
	"errors"

	"example.com/msh/signals"
	"example.com/msh/store"
)

// takeSignals applies the Receipts and Errors that come by callback, alone or bundled.
// One that is refused does not stop the unit it is bundled with.
func (g *Gateway) takeSignals(ctx context.Context, in *incoming) error {
	bundled := in.user() != nil || in.pullRequest() != nil
	var refused error
	for _, signal := range in.header.Signals {
		var err error
		if signal.Receipt != nil {
			err = g.takeReceipt(ctx, in, signal)
		} else if len(signal.Errors) > 0 {
			err = g.takeErrors(ctx, in, signal)
		}
		switch {
		case err == nil:
		case faultOf(err).retryable:
			return err
		case bundled || signal.Receipt == nil: // an Error is not answered with an Error
			g.passOver(ctx, in, signal.MessageID, faultOf(err))
		default:
			refused = err
		}
	}
	in.signer = nil // it was trusted for a signal's P-Mode, which need not be the UserMessage's
	return refused
}

func (g *Gateway) takeReceipt(ctx context.Context, in *incoming, signal *signals.Signal) error {
	out, err := g.signaled(ctx, "Receipt", signal.RefToMessageID)
	if err != nil {
		return err
	}
	c := store.Callback{Signal: in.signalRecord(signal, store.SignalReceipt)}
	refused := g.prove(ctx, in, proofOfSignals(&out.terms), &out.terms, &out.leg.To)
	if refused == nil {
		c.Signal.Authenticated = true
		refused = out.checkReceipt(signal.Receipt)
	}
	switch {
	case refused == nil && out.Attempts == 0:
		return refuse(signals.ValueInconsistent, "the Receipt is for a message that has not been sent")
	case refused == nil:
		c.State, c.Evidence = store.Acknowledged, store.Evidence{Receipt: in.kept(), Certificates: in.signerDER()}
	case faultOf(refused).retryable:
		return refused
	default:
		c.Signal.Failure = inconclusive(signals.InvalidReceipt, "the Receipt is not valid: %v", refused).attempt.Failure
	}
	return cmp.Or(g.recordCallback(ctx, out, c), refused)
}

// takeErrors acts on the gravest Error about each message that a signal names.
func (g *Gateway) takeErrors(ctx context.Context, in *incoming, signal *signals.Signal) error {
	const maxMessages = 100
	taken := map[string]bool{}
	var refused error
	for _, e := range signal.Errors {
		messageID := cmp.Or(e.RefToMessageInError, signal.RefToMessageID)
		if taken[messageID] || len(taken) == maxMessages || e.Code == signals.EmptyMessagePartitionChannel {
			continue
		}
		taken[messageID] = true
		err := g.takeError(ctx, in, signal, messageID, *cmp.Or(in.failureAbout(messageID), &e))
		if err != nil && faultOf(err).retryable {
			return err
		}
		refused = cmp.Or(refused, err)
	}
	return refused
}

func (g *Gateway) takeError(ctx context.Context, in *incoming, signal *signals.Signal, messageID string, e signals.Error) error {
	out, err := g.signaled(ctx, "Error "+e.String(), messageID)
	if err != nil {
		return err
	}
	by := proofOfSignals(&out.terms)
	unproved := g.prove(ctx, in, by, &out.terms, &out.leg.To)
	if unproved != nil && faultOf(unproved).retryable {
		return unproved
	}
	c := store.Callback{Signal: in.signalRecord(signal, store.SignalError)}
	c.Signal.Authenticated = unproved == nil && by != byNothing
	v := judgeError(e, c.Signal.Authenticated)
	c.Signal.Failure = v.attempt.Failure
	if e.IsWarning() {
		c.Signal.Kind = store.SignalWarning
	} else if c.Signal.Authenticated && out.Attempts > 0 {
		c.State = v.state
	}
	return g.recordCallback(ctx, out, c)
}

// signaled finds the message that a signal is about.
func (g *Gateway) signaled(ctx context.Context, what, messageID string) (*outgoing, error) {
	stored, err := g.store.OutboundByMessageID(ctx, messageID)
	if errors.Is(err, store.ErrNotFound) {
		return nil, refuse(signals.ValueInconsistent, "RefToMessageId %q names no message that we sent: %s", messageID, what)
	} else if err != nil {
		return nil, err
	}
	out, err := g.thaw(stored)
	if err != nil {
		return nil, err
	}
	if err := out.resolve(); is[*fault](err) {
		return nil, err
	} else if err != nil {
		return nil, refuse(signals.ProcessingModeMismatch, "the message's P-Mode no longer exists").because(err)
	}
	return out, nil
}

func (in *incoming) signalRecord(signal *signals.Signal, kind string) store.Signal {
	return store.Signal{MessageID: signal.MessageID, Kind: kind, Envelope: excerptOf(in.kept())}
}

func (g *Gateway) recordCallback(ctx context.Context, out *outgoing, c store.Callback) error {
	m, err := g.store.RecordCallback(ctx, out.ID, c)
	if err == nil {
		g.log.Info("took a signal", about(m, "kind", c.Signal.Kind, "authenticated", c.Signal.Authenticated, "state", m.State)...)
		g.noteOutcome(ctx, m)
	}
	return err
}
