package wse

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/beevik/etree"

	"example.com/msh/internal/soap"
	"example.com/msh/notify"
	"example.com/msh/notify/internal/wire"
)

// readExpires returns the zero time for no end. A duration of zero asks for that in 2011/03, and is a fault in 2004/08.
func (r request) readExpires(el *etree.Element) (time.Time, error) {
	if el == nil {
		return time.Time{}, nil
	}
	now := r.Broker.Now()
	t, err := wire.ParseExpiry(soap.Text(el), now)
	if r.version == V2011 && wire.IsDuration(soap.Text(el)) && t.Equal(now) {
		return time.Time{}, nil
	}
	return t, err
}

// granted gives an expiry in the type that was asked for. Unasked it is a duration, which needs no clocks that agree.
func (r request) granted(asked *etree.Element, expires time.Time) []byte {
	switch {
	case wire.IsDuration(soap.Text(asked)):
		return r.expires(soap.Text(asked))
	case asked != nil:
		return r.expires(soap.FormatTime(expires))
	case !expires.IsZero():
		return r.expires(fmt.Sprintf("PT%dS", max(1, expires.Unix()-r.Broker.Now().Unix())))
	case r.version == V2011:
		return r.expires("PT0S")
	}
	return nil
}

func (r request) expires(text string) []byte {
	return wire.XML(`<wse:%s>%s</wse:%[1]s>`, r.choose("Expires", "GrantedExpires"), text)
}

// subscription is named by the address, or by the reference parameter that is the custom of 2004/08.
func (r request) subscription() string {
	return cmp.Or(r.Named(wire.SubscriptionPath), soap.Text(soap.Child(r.Envelope.Header, V2004, "Identifier")))
}

func renew(ctx context.Context, r request) (wire.Reply, error) {
	asked := soap.Child(r.Body, r.version, "Expires")
	expires, err := r.readExpires(asked)
	if err == nil {
		_, err = r.Broker.Renew(ctx, r.Caller, r.subscription(), expires)
	}
	return r.respond(r.granted(asked, expires)), r.translate(err)
}

func getStatus(ctx context.Context, r request) (wire.Reply, error) {
	s, err := r.Broker.Subscription(ctx, r.Caller, r.subscription())
	if err != nil {
		return wire.Reply{}, r.translate(err)
	} else if s.State == notify.Ended {
		return wire.Reply{}, r.translate(fmt.Errorf("subscription %q has ended (%s): %w", s.ID, s.EndReason, notify.ErrNotFound))
	}
	return r.respond(r.granted(nil, s.Expires)), nil
}

func unsubscribe(ctx context.Context, r request) (wire.Reply, error) {
	reply := r.respond(nil)
	if r.version == V2004 {
		reply.Body = nil
	}
	return reply, r.translate(r.Broker.Unsubscribe(ctx, r.Caller, r.subscription()))
}
