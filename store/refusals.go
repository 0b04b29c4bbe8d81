package store

import (
	"context"
	"strings"
	"time"
)

// These bound what strangers can make us store.
const (
	keptRefusals = 10_000
	refusalText  = 4 << 10 // bytes of each field
)

// Refusal records a request that was turned away. Its text is whatever the sender claimed. Its JSON is the stored format.
type Refusal struct {
	ID        string    `json:"-"` // also given to the sender, to quote
	MessageID string    `json:"-"`
	From      string    `json:"-"`
	To        string    `json:"-"`
	Created   time.Time `json:"-"`
	Remote    string    `json:"remote,omitempty"`
	PMode     string    `json:"pmode,omitempty"`
	Service   string    `json:"service,omitempty"`
	Action    string    `json:"action,omitempty"`
	Failure   Failure   `json:"failure"`         // as the sender was told
	Cause     string    `json:"cause,omitempty"` // for the operator alone
}

// Refuse records a refusal, and queues the Errors that go by callback.
func (s *Store) Refuse(ctx context.Context, r Refusal, callbacks ...NewJob) error {
	for _, text := range []*string{&r.MessageID, &r.From, &r.To, &r.PMode, &r.Service, &r.Action, &r.Failure.Detail, &r.Cause} {
		if len(*text) > refusalText {
			*text = strings.ToValidUTF8((*text)[:refusalText], "") + "…"
		}
	}
	return s.write(ctx, func(t *tx) error {
		t.exec(`INSERT INTO refusals (id, message_id, from_party, to_party, details, created_at) VALUES ($1, $2, $3, $4, $5, $6)`,
			r.ID, r.MessageID, r.From, r.To, t.json(r), t.now)
		for _, job := range callbacks {
			t.enqueue(job)
		}
		return nil
	})
}

// Refusals returns one page of the refusals that q selects.
func (s *Store) Refusals(ctx context.Context, q Query) (page []Refusal, err error) {
	w := q.where()
	err = s.read(ctx, func(t *tx) error {
		query := `SELECT id, message_id, from_party, to_party, details, created_at FROM refusals` + w.page(q)
		t.rows(query, w.values, func(row scanner) error {
			var r Refusal
			err := row.Scan(&r.ID, &r.MessageID, &r.From, &r.To, jsonColumn{&r}, timeColumn{&r.Created})
			page = append(page, r)
			return err
		})
		return nil
	})
	return page, err
}
