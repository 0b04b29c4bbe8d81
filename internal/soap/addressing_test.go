package soap_test

import (
	"bytes"
	"strings"
	"testing"

	"example.com/msh/internal/soap"
)

func withHeaders(t *testing.T, v soap.WSA, headers string) *soap.Envelope {
	t.Helper()
	e, err := soap.ReadEnvelope(strings.NewReader(`<e:Envelope xmlns:e="`+soap.V12.Namespace()+`" xmlns:a="`+string(v)+
		`" xmlns:wsa="urn:not-addressing"><e:Header>`+headers+`</e:Header><e:Body/></e:Envelope>`), "", soap.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestReplyCarriesReferenceParameters(t *testing.T) {
	for _, v := range []soap.WSA{soap.WSA10, soap.WSA04} {
		request, err := withHeaders(t, v, `<a:Action> urn:ask </a:Action><a:MessageID>urn:1</a:MessageID><a:ReplyTo>
			<a:Address>`+v.Anonymous()+`</a:Address><a:ReferenceParameters><wsa:Key>wsa:7</wsa:Key></a:ReferenceParameters></a:ReplyTo>`).Addressing()
		if err != nil || request.Version != v || request.Action != "urn:ask" || !request.ReplyTo.Anonymous() {
			t.Fatalf("read %+v, %v", request, err)
		}
		out := soap.NewEnvelope(soap.V11)
		out.SetAddressing(request.FaultReply("urn:answer"))
		back, err := soap.ReadEnvelope(bytes.NewReader(out.Bytes()), "", soap.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		reply, err := back.Addressing()
		if err != nil || reply.Version != v || reply.Action != "urn:answer" || reply.RelatesTo != "urn:1" || reply.To.Address != v.Anonymous() {
			t.Errorf("replied %+v, %v", reply, err)
		}
		key := soap.Child(back.Header, "urn:not-addressing", "Key")
		_, marked := soap.Attr(key, string(soap.WSA10), "IsReferenceParameter")
		if soap.Text(key) != "wsa:7" || marked != (v == soap.WSA10) {
			t.Errorf("the reference parameter in %s", out.Bytes())
		}
	}
}

func TestBadAddressingIsNamed(t *testing.T) {
	for headers, want := range map[string]string{
		`<a:Action>urn:a</a:Action><a:Action>urn:b</a:Action>`: "Action occurs more than once",
		`<a:ReplyTo/>`:                        "ReplyTo/Address is missing",
		`<a:FaultTo><a:Address/></a:FaultTo>`: "FaultTo/Address is empty",
	} {
		a, err := withHeaders(t, soap.WSA10, headers+`<a:MessageID>urn:1</a:MessageID>`).Addressing()
		if err == nil || !strings.Contains(err.Error(), want) || a.MessageID != "urn:1" {
			t.Errorf("%s: %+v, %v", headers, a, err)
		}
	}
}
