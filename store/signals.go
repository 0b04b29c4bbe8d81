package store

import (
	"context"
	"time"
)

// keptSignals bounds the signals kept for one message. Unauthenticated ones count apart, so they push out no others.
const keptSignals = 20

// The kinds of Signal.
const (
	SignalReceipt = "receipt"
	SignalError   = "error"
	SignalWarning = "warning" // an Error that changes nothing (ebMS3 §6.2.5)
)

// Signal is a Receipt or an Error that came in a request of its own.
type Signal struct {
	MessageID     string // the signal's own
	Kind          string
	Authenticated bool
	Failure       *Failure // the Error, or what is wrong with the Receipt
	Envelope      []byte
	Created       time.Time
}

// Callback is a signal about an outbound message, and what follows from it.
type Callback struct {
	Signal   Signal
	State    State    // Acknowledged, Rejected or Unconfirmed; empty only records the signal
	Evidence Evidence // of a Receipt
}

// RecordCallback applies a signal. An Error changes only a pending message, so no failure follows an acknowledgement.
func (s *Store) RecordCallback(ctx context.Context, id string, c Callback) (*Message, error) {
	return s.changeMessage(ctx, id, func(t *tx, m *Message) error {
		signal, authenticated := c.Signal, 0
		signal.MessageID = opaqueKey(signal.MessageID)
		if signal.Authenticated {
			authenticated = 1
		}
		if t.row(`SELECT 1 FROM signals WHERE message = $1 AND authenticated = $2 AND signal_id = $3`,
			args{id, authenticated, signal.MessageID}) && c.State != Acknowledged {
			return nil // an old Error, sent again, says nothing of the attempts since
		}
		var kept int
		t.row(`SELECT count(*) FROM signals WHERE message = $1 AND authenticated = $2`, args{id, authenticated}, &kept)
		if kept < keptSignals {
			t.exec(`INSERT INTO signals (message, signal_id, kind, authenticated, failure, envelope, created_at)
				VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
				id, signal.MessageID, signal.Kind, authenticated, t.json(signal.Failure), signal.Envelope, t.now)
		}
		switch {
		case c.State == Acknowledged:
			if m.State != Acknowledged {
				t.answerAttempt(id, OutcomeAcknowledged, nil)
			}
			t.acknowledge(m, c.Evidence)
		case !m.State.Pending() && m.State != Sent:
		case c.State == Rejected:
			t.answerAttempt(id, OutcomeRefused, signal.Failure)
			t.settle(m, Rejected, signal.Failure)
		case c.State == Unconfirmed:
			t.settle(m, Unconfirmed, signal.Failure)
		case signal.Authenticated && signal.Failure != nil && signal.Kind != SignalWarning:
			t.setState(m, m.State, signal.Failure)
		}
		return nil
	})
}

// answerAttempt gives a signal's verdict to the latest attempt that can have caused it.
func (t *tx) answerAttempt(id string, outcome Outcome, failure *Failure) {
	t.exec(`UPDATE attempts SET outcome = $2, failure = COALESCE($3, failure) WHERE message = $1
		AND n = (SELECT max(n) FROM attempts WHERE message = $1 AND `+mayHaveArrived+`)`, id, outcome, t.json(failure))
}

// Signals lists the signals that came for a message by callback, the first first.
func (s *Store) Signals(ctx context.Context, id string) (list []Signal, err error) {
	err = s.read(ctx, func(t *tx) error {
		t.rows(`SELECT signal_id, kind, authenticated = 1, failure, envelope, created_at FROM signals
			WHERE message = $1 ORDER BY created_at`, args{id}, func(r scanner) error {
			var s Signal
			err := r.Scan(&s.MessageID, &s.Kind, &s.Authenticated, jsonColumn{&s.Failure}, &s.Envelope, timeColumn{&s.Created})
			list = append(list, s)
			return err
		})
		return nil
	})
	return list, err
}
