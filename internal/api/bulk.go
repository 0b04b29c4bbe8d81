package api

import (
	"context"
	"errors"
	"fmt"

	"example.com/msh/client"
	"example.com/msh/store"
)

func (a *API) bulkRoutes() {
	admin := []string{client.ScopeAdmin}
	handle(a, route{id: "retry-all", pattern: "POST /v1/messages/retry", summary: "Retry a page of outbound messages", scopes: admin},
		a.bulk(a.gateway.Retry, func(s store.State) bool { return s != store.Acknowledged && s != store.Sent }))
	handle(a, route{id: "cancel-all", pattern: "POST /v1/messages/cancel", summary: "Cancel a page of outbound messages", scopes: admin},
		a.bulk(a.gateway.Cancel, store.State.Pending))
}

type bulkInput struct {
	Page
	Ref    string `query:"ref"`
	PMode  string `query:"pmode"`
	State  string `query:"state" required:"true" enum:"queued,awaiting_receipt,rejected,unconfirmed,failed,cancelled"`
	DryRun bool   `query:"dry_run" doc:"Only list them."`
}

// bulk acts on one page, the oldest first, and leaves out the messages whose state changed meanwhile.
func (a *API) bulk(act func(context.Context, string) (*store.Message, error), allowed func(store.State) bool) func(context.Context, *bulkInput) (*reply[messagePage], error) {
	return func(ctx context.Context, in *bulkInput) (*reply[messagePage], error) {
		c := callOf(ctx)
		q := in.query(c)
		if q.Ref, q.PMode, q.State = in.Ref, in.PMode, store.State(in.State); !allowed(q.State) {
			return nil, invalid("state", "this cannot be done to a message that is %s", q.State)
		}
		rows, err := a.store.Messages(ctx, q)
		rows, next := cutPage(rows, in.Limit, func(m store.Message) string { return m.ID })
		if c.dryRun = in.DryRun; err != nil || in.DryRun {
			return &reply[messagePage]{messagePage{each(rows, messageView), next}}, err
		}
		done := []client.Message{}
		for i := len(rows) - 1; i >= 0; i-- {
			m, err := act(ctx, rows[i].ID)
			if _, changed := errors.AsType[*store.StateError](err); err != nil && !changed {
				c.partly, c.about = len(done) > 0, fmt.Sprintf("(%d messages, and then it failed)", len(done))
				return nil, err
			} else if err == nil {
				done = append(done, messageView(*m))
			}
		}
		c.about = fmt.Sprintf("(%d messages)", len(done))
		return &reply[messagePage]{messagePage{done, next}}, nil
	}
}
