package wire

import (
	"context"
	"time"

	"example.com/msh/notify"
	"example.com/msh/notify/internal/dialect"
	"example.com/msh/store"
)

// Broker is a notify.Broker with the calls that only SOAP needs.
type Broker struct {
	*notify.Broker
	calls
}

// calls are documented at notify's dialectCalls.
type calls interface {
	CheckCount(events int) error
	CheckURL(ctx context.Context, address string) error
	PublishNumbered(ctx context.Context, c notify.Caller, p store.Place, messageID string, events ...notify.Event) (*store.Sequence, error)
	Register(ctx context.Context, c notify.Caller, topics []notify.TopicExpression, expires time.Time) (string, error)
	Unregister(ctx context.Context, c notify.Caller, id string) error
}

// BrokerOf adds them.
func BrokerOf(b *notify.Broker) Broker { return Broker{b, dialect.Calls(b).(calls)} }
