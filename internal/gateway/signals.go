package gateway

import (
	"cmp"
	"time"

	"example.com/msh/internal/ebms"
	"example.com/msh/internal/soap"
	"example.com/msh/signals"
)

// This file makes the signals that we send.

func (g *Gateway) newMessageID(party string) string {
	return ebms.NewMessageID(cmp.Or(g.config.MessageIDDomain, party))
}

func (g *Gateway) newSignal(party, refTo string) *signals.Signal {
	return &signals.Signal{MessageID: g.newMessageID(party), RefToMessageID: refTo, Timestamp: time.Now()}
}

func (g *Gateway) errorSignal(party string, code signals.Code, refTo, detail string) *signals.Signal {
	signal := g.newSignal(party, refTo)
	signal.Errors = []signals.Error{signals.NewError(code, refTo, detail)}
	return signal
}

// receiptSignal repeats the references of a verified signature, or else the UserMessage (AS4 §5.1.8).
func (g *Gateway) receiptSignal(in *incoming) (signal *signals.Signal, err error) {
	signal = g.newSignal(in.leg.To.Party, in.user().MessageID)
	if in.signer == nil {
		signal.Receipt = &signals.Receipt{UserMessage: in.user().Element, Bare: in.leg.BareReceiptCopy}
		return signal, nil
	}
	signal.Receipt, err = signals.NewReceipt(in.security.ReferenceElements())
	return signal, err
}

func signalEnvelope(version soap.Version, list ...*signals.Signal) *soap.Envelope {
	env := soap.NewEnvelope(version)
	ebms.Write(env, nil, list...)
	return env
}
