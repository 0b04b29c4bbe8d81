//go:build interop

package interop

import (
	"testing"

	"example.com/msh/client"
)

const statementsMPC = "urn:example:mpc:statements"

// pulled is an agreement on a named MPC, whose PullRequests are authorised in the way given.
func pulled(authorize string) terms {
	a := terms{phase4: signedAndEncrypted, from: "role: Seller", to: "role: Buyer",
		msh:  "binding: pull\nmpc: " + statementsMPC + "\npull: {interval: 100ms, authorize: " + authorize + "}",
		edit: func(p *PMode) { p.MPC, p.From.Role, p.To.Role = statementsMPC, "Seller", "Buyer" }}
	if authorize == "username" {
		a.https = true
		a.settings = "secrets: {acme: {username: user, password: sesame}, globex: {username: user, password: sesame}}"
		a.phase4.Token = &Token{Username: "user", Password: "sesame", Digest: true, Role: "ebms"}
	}
	return a
}

func testPull(t *testing.T, s *stage) {
	for _, authorize := range []string{"signature", "username"} {
		inParallel(t, authorize+"/phase4 pulls", func(t *testing.T) {
			l := s.link(t, client.Out, pulled(authorize))
			l.requireError(l.phase4.Pull(l.mshURL), "EBMS:0006")
			queue := [][]content{{anInvoice}, several, {inTheBody}}
			var sent []*client.Message
			for _, payloads := range queue {
				sent = append(sent, l.submit(payloads...))
			}
			for i, payloads := range queue {
				l.requireAtPhase4(l.phase4.Pull(l.mshURL).Response, sent[i], payloads...)
				l.msh.WaitState(sent[i].ID, client.AwaitingReceipt)
				l.phase4.SendReceipt(l.mshURL, sent[i].MessageID)
				l.requireAcknowledged(sent[i])
			}
			l.requireError(l.phase4.Pull(l.mshURL), "EBMS:0006")
		})
		inParallel(t, authorize+"/msh pulls", func(t *testing.T) {
			l := s.link(t, client.In, pulled(authorize))
			for _, payloads := range [][]content{{anInvoice}, several, {inTheBody}} {
				l.phase4.Enqueue(l.message(payloads...))
				got := l.requireAtMSH(payloads...)
				signal := l.phase4.Next()
				for ; signal.Kind == "PullRequest"; signal = l.phase4.Next() {
					if len(signal.Problems) > 0 || signal.MPC != statementsMPC || signal.Token != (authorize == "username") {
						t.Fatalf("phase4 read the PullRequest as %+v", signal)
					}
				}
				l.requireReceipt(signal, got.MessageID)
			}
		})
	}
	inParallel(t, "another key pulls nothing", func(t *testing.T) {
		a, stranger := pulled("signature"), NewKeys(t, "globex", "rsa")
		edit := a.edit
		a.edit = func(p *PMode) { edit(p); p.Own = stranger }
		l := s.link(t, client.Out, a)
		sent := l.submit(anInvoice)
		l.requireError(l.phase4.Pull(l.mshURL), "EBMS:0101")
		l.msh.WaitState(sent.ID, client.Queued)
	})
}
