package store

import (
	"context"
	"errors"
	"strings"
	"time"
)

// ErrReplayed refuses a PullRequest that has been answered before.
var ErrReplayed = errors.New("the PullRequest has been used before")

// ChannelName is the destination of the messages that wait on an MPC for one party.
func ChannelName(party, mpc string) string { return party + " " + mpc }

// PullRequest is an authorised request for a party's oldest message on an MPC.
type PullRequest struct {
	Party, MPC string
	Nonces     []string  // each can be used once: the request's MessageId, and a UsernameToken's nonce
	Stale      time.Time // from when a replay is refused for its age
	Term       time.Duration
}

// Pull leases the job of the oldest message that is on offer; nil if there is none.
// A request that finds nothing is used up too, or its replay could take a later message.
func (s *Store) Pull(ctx context.Context, r PullRequest) (job *Job, err error) {
	channel := ChannelName(r.Party, r.MPC)
	err = s.write(ctx, func(t *tx) error {
		t.useNonces(r.Party, r.Nonces, r.Stale)
		job = t.leaseOne(KindMPC, channel, r.Term)
		t.exec(`INSERT INTO pulls (destination, pulled_at) VALUES ($1, $2)
			ON CONFLICT (destination) DO UPDATE SET pulled_at = excluded.pulled_at`, channel, t.now)
		return nil
	})
	if errors.Is(err, errUnique) {
		return nil, ErrReplayed
	} else if err != nil {
		return nil, err
	}
	return job, nil
}

// UseNonce returns ErrReplayed if the party has used the nonce before, and else remembers it until it is stale.
func (s *Store) UseNonce(ctx context.Context, party, nonce string, stale time.Time) error {
	err := s.write(ctx, func(t *tx) error {
		t.useNonces(party, []string{nonce}, stale)
		return nil
	})
	if errors.Is(err, errUnique) {
		return ErrReplayed
	}
	return err
}

func (t *tx) useNonces(party string, nonces []string, stale time.Time) {
	for _, nonce := range nonces {
		t.markSeen("nonce "+party, nonce, "", []byte{0}, stale)
	}
}

// Channel is the state of one party's queue on an MPC.
type Channel struct {
	Party, MPC string
	Waiting    int       // on offer
	Pulled     int       // hidden until their Receipt comes or times out
	Oldest     time.Time // when the oldest of them all was queued
	LastPull   time.Time
}

// Channels lists the queues that hold messages or have been pulled.
func (s *Store) Channels(ctx context.Context) (list []Channel, err error) {
	err = s.read(ctx, func(t *tx) error {
		t.rows(`SELECT destination, CAST(sum(waiting) AS BIGINT), CAST(sum(pulled) AS BIGINT), min(oldest), max(pulled_at) FROM (
				SELECT destination, count(*) FILTER (WHERE hidden_until <= $1) AS waiting, count(*) FILTER (WHERE hidden_until > $1) AS pulled,
					min(created_at) AS oldest, CAST(NULL AS BIGINT) AS pulled_at FROM jobs WHERE kind = 'mpc' GROUP BY destination
				UNION ALL SELECT destination, 0, 0, NULL, pulled_at FROM pulls) AS channels
			GROUP BY destination ORDER BY destination`, args{t.now}, func(r scanner) error {
			var c Channel
			var name string
			err := r.Scan(&name, &c.Waiting, &c.Pulled, timeColumn{&c.Oldest}, timeColumn{&c.LastPull})
			c.Party, c.MPC, _ = strings.Cut(name, " ")
			list = append(list, c)
			return err
		})
		return nil
	})
	return list, err
}
