//go:build bench

package bench

import (
	"fmt"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"example.com/msh/client"
	"example.com/msh/internal/bench"
	"example.com/msh/test/harness"
)

func TestReceiverCPU(t *testing.T) {
	const rounds, perRound = 5, 1000
	acme, globex := harness.Pair(t, harness.Options{}, harness.Options{})
	harness.Agree("invoices", harness.Invoices, globex)
	requests := record(t, acme, globex, (1+rounds)*perRound)
	floor, err := bench.NewFloor(harness.Invoice(0))
	harness.Must(t, err)

	globex.Start()
	var gateway, bare []time.Duration
	for round := range 1 + rounds {
		before := globex.CPU()
		harness.Must(t, bench.Replay(t.Context(), globex.HTTP, globex.AS4URL, requests[round*perRound:][:perRound]))
		gateway = append(gateway, (globex.CPU()-before)/perRound)

		before = harness.CPUTime(t, os.Getpid())
		for range perRound {
			harness.Must(t, floor.Receive())
		}
		bare = append(bare, (harness.CPUTime(t, os.Getpid())-before)/perRound)
	}
	if stored := len(globex.Messages(client.MessageQuery{PageSize: 500})); stored != len(requests) {
		t.Fatalf("%d messages are stored, of %d", stored, len(requests))
	}
	ours, least := median(gateway[1:]), median(bare[1:]) // the first round warms up
	report(t, row{What: "receiver CPU for a 10 KB invoice, against the bare cryptography", Figure: float64(ours) / float64(least),
		Unit: "x", AtMost: 2, From: fmt.Sprintf("%v and %v", ours, least)})
}

// record returns so many different messages as one node sends them to another, and leaves the sender stopped.
func record(t *testing.T, from, to *harness.Node, count int) (requests []bench.Request) {
	t.Helper()
	recorder := make(bench.Recorder, count)
	server := httptest.NewServer(recorder)
	defer server.Close()
	from.Merge(to.CardFile(), "url: "+server.URL)
	// The messages are the same under either kind of Receipt, and this one sends none of them twice.
	harness.Agree("invoices", harness.Invoices+"receipt: callback\n", from)
	from.Start()
	defer from.Stop()
	harness.Must(t, bench.SubmitInvoices(t.Context(), from.Client, "invoices", count))
	harness.Eventually(t, "all messages are sent", func() bool { return len(recorder) == count })
	for range count {
		requests = append(requests, <-recorder)
	}
	return requests
}
