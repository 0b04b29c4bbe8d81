package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"example.com/msh/client"
)

// exampleGateway stands in for a gateway's API listener, with fixed answers.
func exampleGateway() (url string) {
	mux := http.NewServeMux()
	for route, answer := range map[string]string{
		"POST /v1/messages":             `{"id": "1", "ref": "INV-4711", "state": "acknowledged"}`,
		"POST /v1/inbox/lease":          `{"messages": [{"id": "2", "from": "globex", "action": "SubmitOrder", "payloads": [{}], "lease": "2.1"}]}`,
		"GET /v1/messages/2/payloads/0": `<Order/>`,
		"POST /v1/inbox/ack":            `{"count": 1}`,
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) })
	}
	return httptest.NewServer(mux).URL
}

func ExampleClient_Submit() {
	api, err := client.New(client.Options{URL: exampleGateway(), Token: os.Getenv("MSH_TOKEN")})
	if err != nil {
		log.Fatal(err)
	}
	m, err := api.Submit(context.Background(), client.Submission{
		PMode:          "invoices",
		Ref:            "INV-4711",
		IdempotencyKey: "INV-4711",
		Wait:           30 * time.Second,
		Payloads:       []client.Upload{{Content: strings.NewReader("<Invoice/>"), ContentType: "application/xml"}},
	})
	if p, ok := errors.AsType[*client.Problem](err); ok && !p.Retryable {
		log.Fatal("refused: ", p)
	} else if err != nil {
		log.Fatal("submit it again later, under the same key: ", err)
	}
	fmt.Println(m.Ref, "is", m.State)
	// Output: INV-4711 is acknowledged
}

// A backend acknowledges a message only once it has stored it. Until then it can come again, under the same ID.
func ExampleClient_Lease() {
	ctx := context.Background()
	api, err := client.New(client.Options{URL: exampleGateway(), Token: os.Getenv("MSH_TOKEN")})
	if err != nil {
		log.Fatal(err)
	}
	deliveries, err := api.Lease(ctx, client.LeaseOptions{Wait: 30 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	for _, d := range deliveries {
		fmt.Println(d.Action, "from", d.From)
		for n := range d.Payloads {
			content, err := api.Payload(ctx, d.ID, n)
			if err != nil {
				log.Fatal(err)
			}
			_, err = io.Copy(os.Stdout, content)
			if err := errors.Join(err, content.Close()); err != nil {
				log.Fatal(err)
			}
		}
		if err := api.Ack(ctx, d.Lease); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// SubmitOrder from globex
	// <Order/>
}
