package store

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSearch(t *testing.T) {
	onBoth(t, func(t *testing.T, s fixture) {
		var ids []string
		add := func(ref, pmode, to string) *Message {
			sub := submission()
			sub.Message.Ref, sub.Message.PMode, sub.Message.To = ref, pmode, to
			ids = append(ids, sub.Message.ID)
			return must(s.Submit(t.Context(), sub))
		}
		first := add("A", "invoices", "globex")
		add("A", "orders", "initech")
		s.advance(time.Hour)
		third := add("' OR 1=1 --", "orders", "globex")
		r := reception()
		r.Message.From, r.Message.To, r.Message.MessageID = "initech", "acme", first.MessageID
		ids = append(ids, s.receive(r))

		for _, c := range []struct {
			q    Query
			want []int
		}{
			{Query{}, []int{3, 2, 1, 0}},
			{Query{Ref: "A"}, []int{1, 0}},
			{Query{Ref: "%"}, nil},
			{Query{Ref: third.Ref}, []int{2}},
			{Query{Ref: "A", State: Queued, PMode: "invoices"}, []int{0}},
			{Query{Ref: "A", State: Received}, nil},
			{Query{MessageID: first.MessageID}, []int{3, 0}},
			{Query{MessageID: first.MessageID, Direction: Out}, []int{0}},
			{Query{State: Queued}, []int{2, 1, 0}},
			{Query{State: Received}, []int{3}},
			{Query{State: Rejected}, nil},
			{Query{Since: third.Created}, []int{3, 2}},
			{Query{Since: third.Created, State: Queued}, []int{2}},
			{Query{Party: "initech"}, []int{3, 1}},
			{Query{Party: "acme"}, []int{3, 2, 1, 0}},
			{Query{Party: "acme", Direction: In}, []int{3}},
			{Query{Party: "initech", State: Queued}, []int{1}},
			{Query{Party: "globex", PMode: "orders"}, []int{2}},
			{Query{PMode: "orders"}, []int{2, 1}},
			{Query{Direction: Out}, []int{2, 1, 0}},
			{Query{Direction: "sideways"}, nil},
			{Query{Parties: []string{"acme", "globex"}}, []int{3, 2, 1, 0}},
			{Query{Parties: append(make([]string, 600), "globex")}, []int{2, 0}},
			{Query{Parties: []string{"globex", "hooli"}}, []int{2, 0}},
			{Query{Parties: []string{"globex"}, Party: "initech"}, nil},
			{Query{Parties: []string{"globex"}, Ref: "A"}, []int{0}},
		} {
			for _, c.q.Limit = range []int{0, 1, 2} {
				var got []int
				for q := c.q; len(got) < 10; {
					page := must(s.Messages(t.Context(), q))
					if len(page) == 0 || q.Limit > 0 && len(page) > q.Limit {
						break
					}
					for _, m := range page {
						got, q.Before = append(got, slices.Index(ids, m.ID)), m.ID
					}
				}
				if !slices.Equal(got, c.want) {
					t.Errorf("%+v: got %v, want %v", c.q, got, c.want)
				}
			}
		}
	})
}

func TestRefusals(t *testing.T) {
	onBoth(t, func(t *testing.T, s fixture) {
		ctx := t.Context()
		a := Refusal{ID: NewID(), MessageID: "m", From: "acme", To: "globex", Remote: "192.0.2.1", Failure: *someFailure, Cause: "why"}
		b := Refusal{ID: NewID(), Action: strings.Repeat("€", 1<<18)}
		ok(t, s.Refuse(ctx, a, NewJob{Kind: KindSignal, Destination: "acme", Subject: a.ID}))
		ok(t, s.Refuse(ctx, b))
		equal(t, "callback", s.lease(KindSignal, "acme").Subject, a.ID)
		all := must(s.Refusals(ctx, Query{}))
		a.Created, b.Created, b.Action = all[1].Created, all[0].Created, strings.Repeat("€", refusalText/3)+"…"
		equal(t, "all", all, []Refusal{b, a})
		for _, q := range []Query{{MessageID: "m"}, {Parties: []string{"globex"}}, {Before: b.ID}} {
			equal(t, "selected", must(s.Refusals(ctx, q)), []Refusal{a})
		}
	})
}

func TestNoTextFailsATransaction(t *testing.T) {
	onBoth(t, func(t *testing.T, s fixture) {
		const odd, stored = "a\x00b\xff", "a\ufffdb\ufffd"
		ctx, r := t.Context(), reception()
		r.Sender, r.Message.From, r.Message.MessageID, r.Message.Action = odd, odd, odd, "a\x00b"
		m := s.message(s.receive(r))
		equal(t, "stored", []string{m.From, m.MessageID, m.Action}, []string{stored, stored, "a\x00b"})
		equal(t, "found", len(must(s.Messages(ctx, Query{MessageID: odd, Party: odd}))), 1)
		equal(t, "not found", must(s.Messages(ctx, Query{State: odd, Direction: odd, Ref: odd, Before: odd})), nil)
		is(t, errOf(s.Message(ctx, odd)), ErrNotFound)
		equal(t, "lost", must(s.Ack(ctx, []string{odd})), []string{odd})
		ok(t, s.Refuse(ctx, Refusal{ID: NewID(), MessageID: odd, Cause: odd}))

		var long string // random, because PostgreSQL compresses what it indexes
		for len(long) < 10_000 {
			long += rand.Text()
		}
		sub := submission()
		sub.IdempotencyKey, sub.Jobs[0].orderKey, sub.Message.Ref = long, long, long[:maxKey]
		m = must(s.Submit(ctx, sub))
		s.begin()(OutcomeUnknown, Ending{Attempt: Attempt{ResponseType: odd, Failure: &Failure{Detail: odd}}})
		ok(t, errOf(s.RecordCallback(ctx, m.ID, Callback{Signal: Signal{MessageID: long}})))
		ok(t, s.UseNonce(ctx, "acme", long, s.Now()))
		is(t, s.UseNonce(ctx, "acme", long, s.Now()), ErrReplayed)
		sub, r = submission(), reception()
		sub.Message.Ref, r.Message.MessageID = long, long
		is(t, errOf(s.Submit(ctx, sub)), ErrTooLong)
		_, _, err := s.Receive(ctx, r)
		is(t, err, ErrTooLong)
	})
}
