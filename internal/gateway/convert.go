package gateway

import (
	"crypto/sha256"
	"encoding/json"

	"example.com/msh/internal/ebms"
	"example.com/msh/pmode"
	"example.com/msh/store"
)

// This file carries a UserMessage's values between the packages, which do not know each other.

func mapped[A, B any](list []A, f func(A) B) (out []B) {
	for _, a := range list {
		out = append(out, f(a))
	}
	return out
}

func matchHeader(user *ebms.UserMessage, binding string) pmode.Header {
	id := func(p ebms.PartyID) pmode.PartyID { return pmode.PartyID{ID: p.ID, Type: p.Type} }
	return pmode.Header{
		From: mapped(user.From.IDs, id), FromRole: user.From.Role,
		To: mapped(user.To.IDs, id), ToRole: user.To.Role,
		Service: pmode.Service(user.Service), Action: user.Action,
		Agreement: pmode.Agreement(user.Agreement), MPC: user.MPC, Binding: binding,
	}
}

func partyOf(side *pmode.Side) ebms.Party {
	id := func(p pmode.PartyID) ebms.PartyID { return ebms.PartyID{ID: p.ID, Type: p.Type} }
	return ebms.Party{IDs: mapped(side.IDs, id), Role: side.Role}
}

func messageOf(user *ebms.UserMessage, leg *pmode.Leg, payloads []store.Payload) store.Message {
	id := func(p ebms.PartyID) store.Value { return store.Value{Value: p.ID, Type: p.Type} }
	return store.Message{
		ID: store.NewID(), PMode: leg.PMode, From: leg.From.Party, To: leg.To.Party, MessageID: user.MessageID,
		Header: store.Header{
			Timestamp: user.Timestamp.UTC(), RefToMessageID: user.RefToMessageID, ConversationID: user.ConversationID,
			FromIDs: mapped(user.From.IDs, id), FromRole: user.From.Role,
			ToIDs: mapped(user.To.IDs, id), ToRole: user.To.Role,
			Service: store.Value(user.Service), Action: user.Action,
			Agreement: store.Value{Value: user.Agreement.Value, Type: user.Agreement.Type}, MPC: user.MPC,
			Properties: mapped(user.Properties, func(p ebms.Property) store.Property { return store.Property(p) }),
			Payloads:   payloads,
		},
	}
}

func contentOf(m *store.Message) pmode.Content {
	id := func(v store.Value) pmode.PartyID { return pmode.PartyID{ID: v.Value, Type: v.Type} }
	return pmode.Content{
		From: mapped(m.FromIDs, id), To: mapped(m.ToIDs, id),
		ConversationID: m.ConversationID, RefToMessageID: m.RefToMessageID,
		Properties: mapped(m.Properties, func(p store.Property) pmode.Property { return pmode.Property(p) }),
		Payloads: mapped(m.Payloads, func(p store.Payload) pmode.Payload {
			return pmode.Payload{ContentID: p.ContentID, ContentType: p.ContentType, Size: p.Size, InBody: p.InBody}
		}),
	}
}

func wireProperties(list []store.Property) []ebms.Property {
	return mapped(list, func(p store.Property) ebms.Property { return ebms.Property(p) })
}

// shownProperties leaves out CompressionType, which is a matter between the gateways (eDelivery AS4 1.15, Compression).
func shownProperties(list []ebms.Property) (shown []store.Property) {
	for _, p := range list {
		if p.Name != ebms.PropertyCompressionType {
			shown = append(shown, store.Property(p))
		}
	}
	return shown
}

// mustJSON is for our own plain values, which always encode.
func mustJSON(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// fingerprint is stored and compared later, so what goes into one is part of the store's format.
func fingerprint(v any) []byte {
	sum := sha256.Sum256(mustJSON(v))
	return sum[:]
}
