package gateway

import (
	"testing"

	"example.com/msh/store"
)

func TestPush(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, acme, globex *node) {
		connect(invoices, acme, globex)
		sent := acme.send(Submission{PMode: "invoices"})
		wantState(t, sent, store.Acknowledged)
		got := globex.awaitReceived(1)[0]
		equal(t, "MessageId", got.MessageID, sent.MessageID)
		equal(t, "payload", globex.payload(&got, 0), invoice)
		equal(t, "compressed", got.Payloads[0].Compressed, true)
	})
}
