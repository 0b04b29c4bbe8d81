package client_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/msh/client"
)

func clientOf(t *testing.T, handler http.HandlerFunc) *client.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := client.New(client.Options{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestOnlyAStoredMessageIsASuccess(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusMovedPermanently, http.StatusFound, http.StatusPermanentRedirect} {
		c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodPost {
				t.Errorf("HTTP %d was followed", status)
			}
			w.Header().Set("Location", r.URL.Path)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, `{"messages": [], "next": null}`)
		})
		m, err := c.Submit(t.Context(), client.Submission{Payloads: []client.Upload{{Content: strings.NewReader("<a/>")}}})
		if p, ok := errors.AsType[*client.Problem](err); !ok || p.Code != client.CodeUnexpected || p.Retryable {
			t.Errorf("HTTP %d gives %+v, %v", status, m, err)
		}
	}
}

func TestWaitDoesNotHammerAGatewayThatAnswersAtOnce(t *testing.T) {
	var requests atomic.Int32
	c := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, `{"id": "1", "state": "queued"}`)
	})
	m, err := c.Wait(t.Context(), "1", 200*time.Millisecond)
	if err != nil || m.State != client.Queued || requests.Load() > 2 {
		t.Errorf("got %+v, %v, in %d requests", m, err, requests.Load())
	}
}
