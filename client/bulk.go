package client

import (
	"context"
	"iter"
	"net/http"
	"strconv"
)

// RetryAll retries the outbound messages that q selects, and yields each. q needs a State.
// With dryRun it only yields them. An error ends the sequence.
func (c *Client) RetryAll(ctx context.Context, q MessageQuery, dryRun bool) iter.Seq2[Message, error] {
	return c.bulk(ctx, "/v1/messages/retry", q, dryRun)
}

// CancelAll is RetryAll for cancelling.
func (c *Client) CancelAll(ctx context.Context, q MessageQuery, dryRun bool) iter.Seq2[Message, error] {
	return c.bulk(ctx, "/v1/messages/cancel", q, dryRun)
}

func (c *Client) bulk(ctx context.Context, path string, q MessageQuery, dryRun bool) iter.Seq2[Message, error] {
	parameters := q.parameters()
	delete(parameters, "direction")
	parameters["dry_run"] = strconv.FormatBool(dryRun)
	return pagesBy[Message](ctx, c, http.MethodPost, path, "messages", parameters)
}
