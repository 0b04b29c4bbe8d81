package api

import (
	"cmp"
	"io"
	"net/http"
)

// A document's tree takes many times its size. So large ones wait on disk for their turn, and nobody waits for a sender during one.
const (
	largeDocument        = 256 << 10
	largeDocumentsAtOnce = 2
)

// awaitTurn returns once a request's XML body may be parsed. The caller must call done, even after an error.
func (a *API) awaitTurn(r *http.Request) (done func(), err error) {
	if r.ContentLength >= 0 && r.ContentLength <= largeDocument {
		return func() {}, nil
	}
	spool := a.store.NewSpool()
	blob := spool.NewBlob()
	_, err = io.Copy(blob, io.LimitReader(requestReader{r.Body}, a.limits.EnvelopeSize+1)) // the parser refuses the byte too many
	if err := cmp.Or(err, blob.Close()); err != nil {
		return spool.Discard, err
	}
	if r.Body = io.NopCloser(blob.Reader()); blob.Size() <= largeDocument {
		return spool.Discard, nil
	}
	select {
	case a.largeDocuments <- struct{}{}:
		return func() { spool.Discard(); <-a.largeDocuments }, nil
	case <-r.Context().Done():
		return spool.Discard, r.Context().Err()
	}
}
