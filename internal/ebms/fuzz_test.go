package ebms_test

import (
	"bytes"
	"testing"

	"example.com/msh/internal/ebms"
	"example.com/msh/internal/soap"
	"example.com/msh/signals"
)

// FuzzEnvelope checks that any envelope can be answered, and that a header that passes reads back as it is written.
func FuzzEnvelope(f *testing.F) {
	for _, v := range []soap.Version{soap.V11, soap.V12} {
		env, signaled := soap.NewEnvelope(v), soap.NewEnvelope(v)
		copied := soap.Child(ebms.Write(env, full()), ebms.Namespace, "UserMessage")
		ebms.Write(signaled, nil,
			&signals.Signal{MessageID: "r@a", RefToMessageID: "x@b", Timestamp: noon, Receipt: &signals.Receipt{UserMessage: copied}},
			&signals.Signal{MessageID: "p@a", Timestamp: noon, PullRequest: &signals.PullRequest{MPC: "urn:m"}},
			&signals.Signal{MessageID: "e@a", Timestamp: noon, Errors: []signals.Error{signals.NewError(signals.Other, "x@b", "why")}})
		signaled.SetFault(soap.Fault{Code: soap.Sender, Reason: "no"})
		signaled.SetAddressing(soap.Addressing{Action: "urn:a", MessageID: "urn:m"})
		f.Add(env.Bytes())
		f.Add(signaled.Bytes())
	}
	rewrite := func(t *testing.T, m *ebms.Messaging) (*ebms.Messaging, []byte) {
		env := soap.NewEnvelope(soap.V12)
		ebms.Write(env, append(m.UserMessages, nil)[0], m.Signals...)
		again, err := read(t, string(env.Bytes()))
		if err != nil {
			t.Fatalf("%v in %s", err, env.Bytes())
		}
		return again, env.Bytes()
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		env, err := soap.ReadEnvelope(bytes.NewReader(document), "", soap.Limits{})
		if err != nil {
			return
		}
		_, _ = env.Addressing()
		_ = env.Fault()
		m, err := ebms.Read(env)
		if err == nil {
			err = m.Validate()
		}
		if err != nil {
			rewrite(t, &ebms.Messaging{Signals: []*signals.Signal{
				{MessageID: "e@a", Timestamp: noon, Errors: []signals.Error{signals.NewError(signals.InvalidHeader, "", err.Error())}}}})
		} else if len(m.UserMessages) > 0 {
			m.Signals = nil // we write no signal as we read it
			once, first := rewrite(t, m)
			if _, second := rewrite(t, once); !bytes.Equal(first, second) || once.UserMessages[0].MessageID != m.UserMessages[0].MessageID {
				t.Errorf("it changes when it is read back:\n%s\n%s", first, second)
			}
		}
	})
}
