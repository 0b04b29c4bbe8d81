package store

import (
	"context"
	"math"
	"time"
)

const lastSeq = int64(math.MaxInt64)

// Backlog returns the numbers of the oldest publications that a subscription's consumer lacks, past one.
func (s *Store) Backlog(ctx context.Context, subscription string, after int64, limit int) (list []int64, err error) {
	err = s.read(ctx, func(t *tx) error {
		t.rows(`SELECT seq FROM notifications WHERE subscription = $1 AND seq > $2 ORDER BY seq LIMIT $3`, args{subscription, after, limit}, func(r scanner) error {
			list = append(list, 0)
			return r.Scan(&list[len(list)-1])
		})
		return nil
	})
	return list, err
}

// Progress is how far a consumer has come through its backlog.
type Progress struct {
	Subscription string
	Job          *Job                             // nil for a watched subscription
	Through      int64                            // the last publication that it took; 0 for none
	Error        string                           // why it did not take the next
	Delay        func(failures int) time.Duration // before the next attempt, after an Error
}

// Advance removes what a consumer has taken from its backlog, and finishes or gives back the job.
// It returns how many attempts in a row have failed, before this one and with it.
func (s *Store) Advance(ctx context.Context, p Progress) (before, failures int, err error) {
	err = s.write(ctx, func(t *tx) error {
		sub, ok := t.lockSubscription(p.Subscription)
		if before = sub.Failures; ok {
			t.advance(&sub, p)
		}
		failures = sub.Failures
		return nil
	})
	return before, failures, err
}

func (t *tx) lockSubscription(id string) (sub Subscription, ok bool) {
	ok = t.row(`SELECT backlog, failures, paused FROM subscriptions WHERE id = $1 AND ended_at IS NULL`+t.dialect.forUpdate,
		args{id}, &sub.Backlog, &sub.Failures, flagColumn{&sub.Paused})
	return sub, ok
}

// advance counts what was sent even if the lease is lost: that only spares the consumer a repeat.
func (t *tx) advance(sub *Subscription, p Progress) {
	taken, due := 0, t.now
	if p.Through > 0 {
		t.row(`SELECT count(*) FROM notifications WHERE subscription = $1 AND seq <= $2`, args{p.Subscription, p.Through}, &taken)
		t.removeNotifications(p.Subscription, p.Through)
		sub.Failures = 0
	}
	if p.Error != "" {
		sub.Failures++
		due = due.Add(p.Delay(sub.Failures))
	}
	t.exec(`UPDATE subscriptions SET backlog = backlog - $2, delivered = delivered + $2, failures = $3,
		last_error = COALESCE($4, last_error) WHERE id = $1`, p.Subscription, taken, sub.Failures, nullable(p.Error))
	switch {
	case p.Job == nil:
	case sub.Backlog == taken || sub.Paused:
		t.exec(`DELETE FROM jobs WHERE subject = $1 AND kind = 'notify'`, p.Subscription)
	default:
		_ = t.release(p.Job, due, time.Time{}) // if the lease is lost, its new holder goes on
	}
}

// removeNotifications also removes the publications that no other consumer lacks.
func (t *tx) removeNotifications(subscription string, through int64) {
	t.exec(`DELETE FROM publications WHERE seq IN (SELECT seq FROM notifications AS mine WHERE subscription = $1 AND seq <= $2
		AND NOT EXISTS (SELECT 1 FROM notifications WHERE seq = mine.seq AND subscription <> $1))`, subscription, through)
	t.exec(`DELETE FROM notifications WHERE subscription = $1 AND seq <= $2`, subscription, through)
}
