package e2e

import (
	"strings"
	"testing"

	"example.com/msh/internal/harness"
)

func TestWhatAnOutboxCannotSendNeedsAttention(t *testing.T) {
	t.Parallel()
	acme, globex := harness.Pair(t, harness.Options{Settings: "outboxes: [{dir: out, pmode: invoices, settle: 50ms}]"}, harness.Options{})
	harness.Agree("invoices", harness.Invoices+"max_size: 1KiB\n", acme, globex)
	acme.Start()
	gauges := func(value string) func() bool {
		return func() bool {
			metrics, rest := string(request(t, acme, "GET /metrics", "").body), "{dir="+harness.Quote(acme.Path("out"))+"} "+value
			return strings.Contains(metrics, "msh_outbox_failed_files"+rest) && strings.Contains(metrics, "msh_outbox_held_up"+rest)
		}
	}
	same(t, "at first", gauges("0")(), true)
	acme.WriteFile("out/large.xml", string(harness.Invoice(1)))
	acme.WriteFile("out/half.xml", "<Invoice>")
	harness.Eventually(t, "the metrics show both files", gauges("1"))
	holds(t, acme.MustRun("why"), "could not send 1 file", "half.xml is XML that stops before its end")
	acme.Stop()
	holds(t, acme.MustRun("why"), "could not send 1 file")
}
