package store

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// groupsAtOnce lets one group wait for a lock while the next goes on.
const groupsAtOnce = 2

var errGroupFailed = errors.New("the group was rolled back")

// insertion is a transaction that only inserts, as Submit and Receive do. It needs no answer before its commit and
// seldom waits for a lock, so it can share a round trip and a commit with others.
type insertion struct {
	statements []*pgx.QueuedQuery
	done       chan error
}

func (p *pipeline) onlyInserts() bool {
	return !p.begun && len(p.held) > 0 && !slices.ContainsFunc(p.held, func(q *pgx.QueuedQuery) bool { return !strings.HasPrefix(q.SQL, "INSERT") })
}

// insert joins the next group, or leads it.
func (e postgresEngine) insert(ctx context.Context, statements []*pgx.QueuedQuery) error {
	own := &insertion{statements, make(chan error, 1)}
	select {
	case e.waiting <- own:
	case e.leading <- struct{}{}:
		e.lead(context.WithoutCancel(ctx), gather(own, e.waiting))
		<-e.leading
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := <-own.done; !errors.Is(err, errGroupFailed) {
		return err
	}
	return e.commitAll(ctx, []*insertion{own})
}

func (e postgresEngine) lead(ctx context.Context, group []*insertion) {
	err := e.commitAll(ctx, group)
	// The server refused a statement, perhaps one member's alone: give each its own chance.
	if len(group) > 1 && !errors.Is(err, errUncertain) && (errors.Is(err, errUnique) || postgresCode(err) != "") {
		err = errGroupFailed
	}
	for _, member := range group {
		member.done <- err
	}
}

func (e postgresEngine) commitAll(ctx context.Context, group []*insertion) error {
	return e.transact(ctx, func(p *pipeline) error {
		for _, member := range group {
			for _, q := range member.statements {
				_ = p.exec(q.SQL, q.Arguments) // a copy, since pgx ties each to the connection that it ran on
			}
		}
		return p.commit()
	})
}
