package webhook_test

import (
	"fmt"
	"log"
	"time"

	"example.com/msh/notify"
	"example.com/msh/notify/webhook"
)

// This is what a webhook gets. A Format and a Sink go into notify.Options, both under Name.
func Example() {
	m, err := webhook.Format{}.Notification(&notify.Subscription{ID: "s1"}, &notify.Publication{
		ID: "4711", Time: time.Date(2030, 1, 2, 15, 4, 5, 0, time.UTC), Topic: "orders/new", XML: []byte("<order/>")})
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%s\n%s\n", m.ContentType, m.Body)
	// Output:
	// application/cloudevents+json; charset=utf-8
	// {"specversion":"1.0","id":"4711","source":"urn:msh:broker","type":"urn:msh:1:Event","subject":"orders/new","time":"2030-01-02T15:04:05Z","subscription":"s1","datacontenttype":"application/xml","data":"<order/>"}
}
