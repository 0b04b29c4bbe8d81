package httpsink_test

import (
	"context"
	"fmt"
	"log"

	"example.com/msh/notify/httpsink"
)

// A Sink goes into notify.Options.Sinks under notify.SinkHTTP.
func Example() {
	sink, err := httpsink.New(httpsink.Options{Allow: []string{"*.acme.example"}})
	if err != nil {
		log.Panic(err)
	}
	defer sink.Close()
	for _, address := range []string{"https://erp.acme.example/hook", "https://globex.example/hook"} {
		fmt.Println(address, sink.Check(context.Background(), address) == nil)
	}
	// Output:
	// https://erp.acme.example/hook true
	// https://globex.example/hook false
}
