package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"
)

// The broker's kinds of job.
const (
	KindFanOut = "fanout" // a publication waits to be matched with the subscriptions
	KindNotify = "notify" // a subscription has a backlog to be sent
	KindWatch  = "watch"  // never stored: the hint that a watched subscription has a backlog
	KindEnd    = "end"    // tell a subscriber that its subscription has ended
	KindBox    = "box"    // a message waits in a box
)

// ErrOvertaken refuses a fan-out of publications that another node has fanned out meanwhile.
var ErrOvertaken = errors.New("another node has fanned out these publications")

// Publication is an event on a topic. Its JSON, a line feed and Body are the stored format.
type Publication struct {
	ID           string    `json:"id"`
	Topic        string    `json:"topic,omitempty"`
	Time         time.Time `json:"time"`
	Parties      []string  `json:"parties,omitempty"` // if set, a token that is confined to others does not see it
	Action       string    `json:"action,omitempty"`
	Producer     string    `json:"producer,omitempty"`
	Subscription string    `json:"subscription,omitempty"` // the one that put it in a box
	Cause        *Cause    `json:"cause,omitempty"`        // set for the gateway's own, whose Body is made when it is needed
	Body         []byte    `json:"-"`
	Generation   int64     `json:"-"` // in a Round: it is for no subscription that was made in a later one
}

// Cause is the change to a message that one of the gateway's own publications tells of.
type Cause struct {
	Message string   `json:"message"`
	State   State    `json:"state"`
	Version int      `json:"version"`
	Failure *Failure `json:"failure,omitempty"`
}

// message is the id of the message that a publication tells of, if any.
func (p *Publication) message() string {
	if p.Cause == nil {
		return ""
	}
	return p.Cause.Message
}

func (t *tx) encode(p *Publication) []byte {
	head, _ := t.json(p).(string)
	return append(append(append(make([]byte, 0, len(head)+1+len(p.Body)), head...), '\n'), p.Body...)
}

func (p *Publication) decode(content []byte) error {
	head, body, _ := bytes.Cut(content, []byte{'\n'})
	p.Body = body
	return json.Unmarshal(head, p)
}

// Publish stores publications, all or none, to be fanned out in this order. It sets their Time.
func (s *Store) Publish(ctx context.Context, list []Publication) error {
	return s.write(ctx, func(t *tx) error {
		for i := range list {
			t.publish(list[i].ID, &list[i])
		}
		return nil
	})
}

// statusTopic and a state make the topic of an outbound message's outcome.
const statusTopic = "as4/status/"

// publishState tells of the state that a message has just been given.
func (t *tx) publishState(topic string, m *Message) {
	t.publish(m.ID, &Publication{ID: NewID(), Topic: topic, Parties: []string{m.From, m.To},
		Cause: &Cause{Message: m.ID, State: m.State, Version: m.Version, Failure: m.Failure}})
}

// publish lets no clock decide the order of publications, or who had subscribed by then: all its jobs have
// one due time, and started_at holds the generation of the subscriptions.
func (t *tx) publish(subject string, p *Publication) {
	p.Time = t.now
	t.exec(`INSERT INTO jobs (kind, destination, subject, body, created_at, due_at, first_due_at, started_at)
		VALUES ('fanout', '', $1, $2, $3, 0, 0, (SELECT generation FROM broker WHERE id = 1))`,
		subject, t.encode(p), t.now)
	t.hintJob(KindFanOut, "", t.now)
}

// Round is a run of publications to be fanned out together. It needs no lease: of the nodes
// that have read the same round, only the first can commit it.
type Round struct {
	First        int64 // the number that the first publication gets; the others follow
	Publications []Publication
	More         bool // others may be waiting behind these
	jobs         []int64
}

// NextRound reads the oldest publications that wait for fan-out, up to a count, and until they pass a size.
func (s *Store) NextRound(ctx context.Context, count, size int) (*Round, error) {
	r := &Round{}
	return r, s.read(ctx, func(t *tx) error {
		t.row(`SELECT published + 1 FROM broker WHERE id = 1`, nil, &r.First)
		t.rows(`SELECT id, body, started_at FROM jobs WHERE id IN (SELECT id FROM (
				SELECT id, sum(size) OVER (ORDER BY id) - size AS ahead FROM (SELECT id, length(body) AS size FROM jobs
					WHERE kind = 'fanout' AND destination = '' AND due_at = 0 ORDER BY id LIMIT $1) AS oldest) AS sized WHERE ahead < $2)
			ORDER BY id`, args{count, size}, func(row scanner) error {
			var id int64
			var content []byte
			var p Publication
			if err := row.Scan(&id, &content, &p.Generation); err != nil {
				return err
			}
			err := p.decode(content)
			r.jobs, r.Publications, size = append(r.jobs, id), append(r.Publications, p), size-len(content)
			return err
		})
		r.More = len(r.jobs) == count || size <= 0
		return nil
	})
}

// Cut leaves all but the first n publications for a later round.
func (r *Round) Cut(n int) {
	r.More = r.More || n < len(r.jobs)
	r.Publications, r.jobs = r.Publications[:n], r.jobs[:n]
}

// Share is what a round holds for one subscription.
type Share struct {
	Publications []int  // indexes into the round
	Cutoffs      int    // how often its filter could not be evaluated
	Error        string // why, the last time
}

// FanOutLimits end a subscription that passes one.
type FanOutLimits struct{ Backlog, Cutoffs int }

// FanOut commits a round: its publications leave the queue and join the backlog of the subscriptions, by id,
// that have a share. It returns the subscriptions that it ended.
func (s *Store) FanOut(ctx context.Context, r *Round, shares map[string]*Share, limits FanOutLimits) (ended []Subscription, err error) {
	err = s.write(ctx, func(t *tx) error {
		ended = nil
		if !t.row(`UPDATE broker SET published = published + $2 WHERE id = 1 AND published + 1 = $1 RETURNING 1`, args{r.First, len(r.jobs)}) {
			return ErrOvertaken
		}
		wanted := make([]bool, len(r.jobs))
		var takers []string
		for _, id := range slices.Sorted(maps.Keys(shares)) {
			share := shares[id]
			if reason, ok := t.addShare(id, share, limits); reason != "" {
				ended = append(ended, t.endSubscription(id, reason, true))
			} else if ok {
				takers = append(takers, id)
				for _, i := range share.Publications {
					wanted[i] = true
				}
			}
		}
		last := map[[2]string]int{}
		for i := range r.Publications {
			p := &r.Publications[i]
			t.exec(`DELETE FROM jobs WHERE id = $1`, r.jobs[i])
			if wanted[i] {
				t.exec(`INSERT INTO publications (seq, message, content) VALUES ($1, $2, $3)`, r.First+int64(i), nullable(p.message()), t.encode(p))
			}
			if p.Topic != "" {
				last[[2]string{p.Topic, opaqueKey(t.json(append([]string{}, p.Parties...)).(string))}] = i
			}
		}
		for _, id := range takers {
			t.addNotifications(id, r.First, shares[id].Publications)
		}
		for key, i := range last {
			t.exec(`INSERT INTO topics (topic, parties, seq, updated_at, content) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (topic, parties)
				DO UPDATE SET seq = excluded.seq, updated_at = excluded.updated_at, content = excluded.content`,
				key[0], key[1], r.First+int64(i), t.now, t.encode(&r.Publications[i]))
		}
		return nil
	})
	return ended, err
}

// addShare reports whether the subscription took its share, or why it has to end.
func (t *tx) addShare(id string, share *Share, limits FanOutLimits) (end EndReason, ok bool) {
	sub, n := Subscription{ID: id}, len(share.Publications)
	if !t.row(`UPDATE subscriptions SET backlog = backlog + $2, cutoffs = cutoffs + $3, last_error = COALESCE($4, last_error)
		WHERE id = $1 AND ended_at IS NULL RETURNING backlog, cutoffs, paused, watched`,
		args{id, n, share.Cutoffs, nullable(share.Error)}, &sub.Backlog, &sub.Cutoffs, flagColumn{&sub.Paused}, flagColumn{&sub.Watched}) {
		return "", false
	}
	if sub.Backlog > limits.Backlog {
		return EndBacklog, false
	} else if sub.Cutoffs >= limits.Cutoffs {
		return EndFilter, false
	}
	if sub.Backlog == n {
		t.startSending(&sub)
	}
	return "", true
}

// addNotifications takes one statement for each unbroken run of a share.
func (t *tx) addNotifications(subscription string, first int64, share []int) {
	for len(share) > 0 {
		n := 1
		for n < len(share) && share[n] == share[0]+n {
			n++
		}
		t.exec(`INSERT INTO notifications (subscription, seq) SELECT CAST($1 AS TEXT), seq FROM publications WHERE seq BETWEEN $2 AND $3`,
			subscription, first+int64(share[0]), first+int64(share[n-1]))
		share = share[n:]
	}
}

// Publication finds a publication that is in some backlog.
func (s *Store) Publication(ctx context.Context, seq int64) (*Publication, error) {
	return s.publication(ctx, `SELECT content FROM publications WHERE seq = $1`, seq)
}

// LastPublication finds the newest publication on a topic whose parties pass a test.
func (s *Store) LastPublication(ctx context.Context, topic string, visible func(parties []string) bool) (*Publication, error) {
	var newest string
	err := s.read(ctx, func(t *tx) error {
		// A list of parties that is too long for a key is only in the content.
		t.rows(`SELECT parties, CASE WHEN parties NOT LIKE '[%' THEN content END FROM topics WHERE topic = $1 ORDER BY seq`, args{topic}, func(r scanner) error {
			var key string
			var content []byte
			var p Publication
			err := r.Scan(&key, &content)
			if err == nil && content != nil {
				err = p.decode(content)
			} else if err == nil {
				err = json.Unmarshal([]byte(key), &p.Parties)
			}
			if visible(p.Parties) {
				newest = key
			}
			return err
		})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.publication(ctx, `SELECT content FROM topics WHERE topic = $1 AND parties = $2`, topic, newest)
}

func (s *Store) publication(ctx context.Context, query string, values ...any) (*Publication, error) {
	var content []byte
	if err := s.read(ctx, func(t *tx) error { return found(t.row(query, values, &content)) }); err != nil {
		return nil, err
	}
	p := &Publication{}
	return p, p.decode(content)
}

// endedWatchTerm gives every node the time to learn that a watched subscription has ended. Nobody else asks.
const endedWatchTerm = 10 * time.Minute

// SweepBroker removes ended subscriptions and last publications from before a time, ended watches, lapsed registrations,
// and the publications that two consumers finished at one moment, each leaving it to the other.
func (s *Store) SweepBroker(ctx context.Context, before time.Time) error {
	return s.write(ctx, func(t *tx) error {
		t.exec(`DELETE FROM subscriptions WHERE ended_at < $1 OR watched = 1 AND ended_at < $2`, before, t.now.Add(-endedWatchTerm))
		t.exec(`DELETE FROM topics WHERE updated_at < $1`, before)
		t.exec(`DELETE FROM registrations WHERE expires_at < $1`, t.now)
		t.exec(`DELETE FROM publications WHERE NOT EXISTS (SELECT 1 FROM notifications WHERE notifications.seq = publications.seq)`)
		return nil
	})
}
