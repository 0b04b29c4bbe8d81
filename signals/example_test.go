package signals_test

import (
	"fmt"
	"log"
	"time"

	"example.com/msh/signals"
)

// A receiver refuses a message, and its sender reads why.
func Example() {
	refusal := signals.Signal{
		MessageID: "e1@globex", RefToMessageID: "m1@acme", Timestamp: time.Now(),
		Errors: []signals.Error{signals.NewError(signals.DecompressionFailure, "m1@acme", "the part is cut short")},
	}
	element := refusal.Element() // travels as a child of eb:Messaging

	got, err := signals.Parse(element)
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range got.Errors {
		fmt.Printf("%s of %s: %s\n", e.Severity, e.RefToMessageInError, e)
	}
	// Output: failure of m1@acme: EBMS:0303 DecompressionFailure: the part is cut short
}

func ExampleReceipt_Check() {
	const sha256 = "http://www.w3.org/2001/04/xmlenc#sha256"
	signed := []signals.Reference{
		{URI: "#header", DigestMethod: sha256, Digest: []byte{1}},
		{URI: "cid:invoice@acme", DigestMethod: sha256, Digest: []byte{2}},
	}
	for _, receipt := range []signals.Receipt{{NonRepudiation: signed}, {NonRepudiation: signed[:1]}} {
		fmt.Println(receipt.Check(signed))
	}
	// Output:
	// <nil>
	// the Receipt does not match the message: "cid:invoice@acme" is missing
}
