package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// Sequence is the gateway's end of a WS-ReliableMessaging sequence.
type Sequence struct {
	ID             string    `json:"id" doc:"The gateway's own id, safe in a URL."`
	Identifier     string    `json:"identifier,omitempty" doc:"wsrm:Identifier; absent while it is being created."`
	Direction      Direction `json:"direction" enum:"out,in"`
	State          string    `json:"state" doc:"creating, open, closing, closed or terminated."`
	Carries        string    `json:"carries" doc:"push, pull, pull_requests, publications or notifications."`
	PMode          string    `json:"pmode,omitempty"`
	From           string    `json:"from,omitempty" doc:"A party, or token: and the id of a publisher's token."`
	To             string    `json:"to,omitempty" doc:"A party, or the id of a subscription."`
	ConversationID string    `json:"conversation_id,omitempty" doc:"At the sender, under group: conversation."`

	Last         int64   `json:"last" doc:"The highest number that is known to be in use."`
	Acknowledged []Range `json:"acknowledged" nullable:"false"`
	Gaps         []Range `json:"gaps" nullable:"false" doc:"The numbers up to last that are not acknowledged."`

	Held         int           `json:"held" doc:"How many messages wait behind a gap."`
	HeldMessages []HeldMessage `json:"held_messages,omitempty" doc:"The first 1,000 of them; not in a list of sequences."`
	GapSince     time.Time     `json:"gap_since,omitzero"`
	Overdue      bool          `json:"overdue,omitempty" doc:"The gap has outlasted gap_timeout, and waits for an operator."`

	Error     string    `json:"error,omitempty" doc:"Why it ended early."`
	CreatedAt time.Time `json:"created_at"`
	ActiveAt  time.Time `json:"active_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// Range is a run of message numbers, both ends included.
type Range struct {
	Lower int64 `json:"lower"`
	Upper int64 `json:"upper"`
}

// HeldMessage is a message that waits behind a gap.
type HeldMessage struct {
	Number int64  `json:"number"`
	ID     string `json:"id,omitempty" doc:"Absent for a request to the broker."`
}

// SequenceQuery selects sequences. A field that is not set selects all.
type SequenceQuery struct {
	Direction Direction
	State     string
	PMode     string
	Party     string // either side
	PageSize  int    // how many are fetched at a time
}

// Sequences yields the sequences that q selects, the newest first. An error ends the list.
func (c *Client) Sequences(ctx context.Context, q SequenceQuery) iter.Seq2[Sequence, error] {
	return pages[Sequence](ctx, c, "/v1/sequences", "sequences",
		query{"direction": string(q.Direction), "state": q.State, "pmode": q.PMode, "party": q.Party, "limit": q.PageSize})
}

// Sequence returns a sequence with its held messages.
func (c *Client) Sequence(ctx context.Context, id string) (*Sequence, error) {
	return fetch[Sequence](ctx, c, http.MethodGet, "/v1/sequences/"+url.PathEscape(id), nil)
}

// CloseSequence takes, or sends, nothing new in a sequence. Its source goes on in another.
func (c *Client) CloseSequence(ctx context.Context, id string) (*Sequence, error) {
	return fetch[Sequence](ctx, c, http.MethodPost, "/v1/sequences/"+url.PathEscape(id)+"/close", nil)
}

// ReleaseSequence delivers what a sequence holds, in order, without the messages that are missing.
func (c *Client) ReleaseSequence(ctx context.Context, id string) (*Sequence, error) {
	return fetch[Sequence](ctx, c, http.MethodPost, "/v1/sequences/"+url.PathEscape(id)+"/release", nil)
}
