//go:build bench

package bench

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"testing"
	"time"

	"example.com/msh/client"
	"example.com/msh/test/harness"
)

var payloadMiB = flag.Int64("payload-mib", 1024, "the size of the payload in TestLargePayload")

func TestLargePayload(t *testing.T) {
	acme, globex := harness.Pair(t, harness.Options{}, harness.Options{})
	sendLargePayload(t, acme, globex, "files")
}

// sendLargePayload reports the peak memory of both gateways, from Submit to the download at the other end.
func sendLargePayload(t *testing.T, acme, globex *harness.Node, where string) {
	t.Helper()
	harness.Agree("invoices", harness.Invoices, acme, globex)
	harness.Start(acme, globex)
	submitted, delivered := sha256.New(), sha256.New()
	sent, err := acme.Client.Submit(t.Context(), client.Submission{PMode: "invoices", Wait: 5 * time.Minute,
		Payloads: []client.Upload{{Content: io.TeeReader(harness.Noise(1, *payloadMiB<<20), submitted)}}})
	harness.Must(t, err)
	acme.WaitState(sent.ID, client.Acknowledged)

	payload, err := globex.Client.Payload(t.Context(), globex.Messages(client.MessageQuery{})[0].ID, 0)
	harness.Must(t, err)
	defer payload.Close()
	_, err = io.Copy(delivered, payload)
	harness.Must(t, err)
	if !bytes.Equal(submitted.Sum(nil), delivered.Sum(nil)) {
		t.Fatal("the payload arrived with other bytes")
	}
	for i, n := range []*harness.Node{acme, globex} {
		report(t, row{What: fmt.Sprintf("%s's peak memory for a payload of %d MiB, in %s", []string{"sender", "receiver"}[i], *payloadMiB, where),
			Figure: float64(n.PeakMemory()) / (1 << 20), Unit: " MiB", AtMost: 100, From: fmt.Sprintf("%v of CPU", n.CPU())})
	}
}
