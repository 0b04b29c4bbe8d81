package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	stdmime "mime"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"example.com/msh/internal/ebms"
	"example.com/msh/internal/soap"
	"example.com/msh/mime"
	"example.com/msh/notify"
	"example.com/msh/store"
)

const (
	eventNamespace = "urn:msh:1"
	// A Delivery holds each XML payload of at most inlineSize, while they stay within inlineTotal together.
	inlineSize  = 1 << 20
	inlineTotal = 16 << 20
)

// Event writes one of the gateway's own publications. The broker asks only when somebody has subscribed to it.
func (g *Gateway) Event(ctx context.Context, cause store.Cause) (notify.Event, error) {
	m, err := g.store.Message(ctx, cause.Message)
	if err != nil {
		return notify.Event{}, err
	}
	var el *etree.Element
	if m.Direction == store.In {
		el, err = g.deliveryEvent(ctx, m)
	} else {
		el = statusEvent(m, cause)
	}
	if err != nil {
		return notify.Event{}, err
	}
	return notify.Event{Payload: el, Action: eventNamespace + ":" + el.Tag}, nil
}

// newEvent uses a prefix, since a default namespace would claim the names of a payload that has none.
func newEvent(name string, m *store.Message) *etree.Element {
	el := etree.NewElement("msh:" + name)
	addAttrs(el, "xmlns:msh", eventNamespace, "id", m.ID, "pmode", m.PMode, "from", m.From, "to", m.To, "ref", m.Ref,
		"message_id", m.MessageID, "conversation_id", m.ConversationID, "ref_to_message_id", m.RefToMessageID,
		"service", m.Service.Value, "action", m.Action)
	return el
}

func addAttrs(el *etree.Element, namesAndValues ...string) {
	for i := 0; i < len(namesAndValues); i += 2 {
		soap.AddAttr(el, namesAndValues[i], namesAndValues[i+1])
	}
}

// statusEvent tells of the state in cause, which the message may have left since.
func statusEvent(m *store.Message, cause store.Cause) *etree.Element {
	el := newEvent("Status", m)
	addAttrs(el, "state", string(cause.State), "version", strconv.Itoa(cause.Version))
	if f := cause.Failure; f != nil {
		failure := soap.AddText(el, "msh:Error", f.Detail)
		addAttrs(failure, "code", f.Code, "retryable", strconv.FormatBool(f.Retryable), "side", f.Side)
		if f.Unauthenticated {
			failure.CreateAttr("unauthenticated", "true")
		}
	}
	return el
}

func (g *Gateway) deliveryEvent(ctx context.Context, m *store.Message) (*etree.Element, error) {
	el := newEvent("Delivery", m)
	user, err := g.receivedUserMessage(ctx, m)
	if err != nil {
		return nil, err
	}
	el.AddChild(user)
	room := int64(inlineTotal)
	for n, p := range m.Payloads {
		payload := el.CreateElement("msh:Payload")
		addAttrs(payload, "content_id", p.ContentID, "content_type", p.ContentType, "size", strconv.FormatInt(p.Size, 10),
			"sha256", p.SHA256, "url", fmt.Sprintf("/v1/messages/%s/payloads/%d", m.ID, n))
		mediaType, params, _ := stdmime.ParseMediaType(p.ContentType)
		// A filter on the content passes over a document that is missing, so its subscriber needs a way to ask for those.
		omit := func(reason string) {
			if strings.HasSuffix(mediaType, "/xml") || strings.HasSuffix(mediaType, "+xml") {
				payload.CreateAttr("omitted", reason)
			}
		}
		if p.Size > min(inlineSize, room) {
			omit("too_large")
			continue
		}
		content, err := g.readPayload(ctx, m, n)
		if errors.Is(err, fs.ErrNotExist) || is[*mime.GzipError](err) {
			// Waiting would not mend it, and would hold up every other publication.
			g.log.Error("a payload is damaged, and is published without its content", "id", m.ID, "payload", n, "error", err)
			omit("unreadable")
			continue
		} else if err != nil {
			return nil, err
		}
		if doc, err := soap.Parse(bytes.NewReader(content), params["charset"], g.xmlLimits()); err == nil {
			payload.AddChild(doc.Root())
			room -= p.Size
		} else {
			omit("unreadable")
		}
	}
	return el, nil
}

func (g *Gateway) readPayload(ctx context.Context, m *store.Message, n int) ([]byte, error) {
	r, err := g.OpenPayload(ctx, m, n)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// receivedUserMessage copies eb:UserMessage from the stored envelope.
func (g *Gateway) receivedUserMessage(ctx context.Context, m *store.Message) (*etree.Element, error) {
	evidence, err := g.store.Evidence(ctx, m.ID)
	if err != nil {
		return nil, err
	}
	env, err := soap.ReadEnvelope(bytes.NewReader(evidence.Envelope), "", storedLimits())
	var header *ebms.Messaging
	if err == nil {
		header, err = ebms.Read(env)
	}
	if err != nil || len(header.UserMessages) == 0 {
		return nil, errors.Join(fmt.Errorf("the UserMessage in its stored envelope: %w", store.ErrNotFound), err)
	}
	user := soap.Extract(header.UserMessages[0].Element)
	removeComments(user) // the signature does not cover them
	return user, nil
}
