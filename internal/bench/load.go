package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"golang.org/x/sync/errgroup"

	"example.com/msh/client"
)

// Connections is how many requests a load keeps in work.
const Connections = 32

// Each calls f for the numbers from 0 below count, Connections at once, until one fails.
func Each(ctx context.Context, count int, f func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(Connections)
	for i := 0; i < count && running.Err() == nil; i++ {
		group.Go(func() error { return f(running, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// SubmitInvoices submits the invoices from 0 below count.
func SubmitInvoices(ctx context.Context, c *client.Client, pmode string, count int) error {
	return Each(ctx, count, func(ctx context.Context, i int) error {
		_, err := c.Submit(ctx, client.Submission{PMode: pmode,
			Payloads: []client.Upload{{Content: bytes.NewReader(Invoice(i)), ContentType: "application/xml"}}})
		return err
	})
}

// Request is an AS4 message as it was posted.
type Request struct {
	ContentType string
	Body        []byte
}

// Recorder stands in for a receiver, so that one can be measured later while no sender runs.
// It takes each message without a Receipt.
type Recorder chan Request

func (rec Recorder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	select {
	case rec <- Request{r.Header.Get("Content-Type"), body}:
		w.WriteHeader(http.StatusAccepted)
	case <-r.Context().Done():
	}
}

// Replay posts messages to a receiver, and requires a signed Receipt for each.
func Replay(ctx context.Context, c *http.Client, url string, requests []Request) error {
	return Each(ctx, len(requests), func(ctx context.Context, i int) error {
		r, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(requests[i].Body))
		if err != nil {
			return err
		}
		r.Header.Set("Content-Type", requests[i].ContentType)
		response, err := c.Do(r)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if err == nil && (!bytes.Contains(answer, []byte("NonRepudiationInformation")) || !bytes.Contains(answer, []byte("SignatureValue"))) {
			err = fmt.Errorf("no signed Receipt, but %s: %.2000s", response.Status, answer)
		}
		return err
	})
}
