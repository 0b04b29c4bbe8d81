package wsrm

import (
	"bytes"
	"testing"

	"example.com/msh/internal/soap"
	"example.com/msh/reliability"
)

// FuzzMessage checks that whatever is read has numbers and ranges that the state of a sequence can rely on.
func FuzzMessage(f *testing.F) {
	ack := Ack{Identifier: "urn:a", Ack: reliability.Ack{Ranges: runs(1, 3, 5, 9), Final: true}}
	for _, m := range []*Message{
		{Sequence: "urn:s", Number: 7, AckRequested: []string{"urn:s"}, Acks: []Ack{ack, {Identifier: "urn:b"}}},
		{Operation: Create, AcksTo: Address("http://127.0.0.1/acks"), Expires: "PT1H", Offer: "urn:o", Endpoint: Anonymous()},
		{Operation: Close, Identifier: "urn:s", Last: 9},
		{Operation: Terminate + "Response", Identifier: "urn:s"},
		{Fault: Unknown("urn:s")},
	} {
		f.Add(m.Envelope(soap.V11).Bytes())
		f.Add(m.Envelope(soap.V12).Bytes())
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		env, err := soap.ReadEnvelope(bytes.NewReader(document), "", soap.Limits{})
		if err != nil {
			return
		}
		m, err := Read(env)
		if err != nil || m == nil {
			return
		}
		if m.Sequence != "" && m.Number < 1 || m.Last < 0 {
			t.Errorf("number %d, last %d", m.Number, m.Last)
		}
		for _, ack := range m.Acks {
			for i, r := range ack.Ranges {
				if r.Lower < 1 || r.Upper < r.Lower || i > 0 && r.Lower <= ack.Ranges[i-1].Upper {
					t.Errorf("ranges %v", ack.Ranges)
				}
			}
		}
		if _, err := soap.ReadEnvelope(bytes.NewReader(m.Envelope(env.Version).Bytes()), "", soap.Limits{}); err != nil {
			t.Errorf("it cannot be written: %v", err)
		}
	})
}
