package amqp

import (
	"context"
	"strings"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"example.com/msh/internal/testenv"
	"example.com/msh/notify"
)

func TestRabbitMQKeepsWhatItAccepted(t *testing.T) {
	rabbit := testenv.NewRabbitMQ(t)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	s, err := New(map[string]Target{
		"erp":      {rabbit.URL, "/queue/invoices"},
		"intruder": {strings.Replace(rabbit.URL, "secret", "wrong", 1), "/queue/invoices"},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	send := func(name, id string) error {
		return s.Send(ctx, notify.Parcel{ID: id, Address: name, Message: notify.Message{ContentType: "application/xml", Body: []byte("<" + id + "/>")},
			Subscription: &notify.Subscription{ID: "s"}, Publication: &notify.Publication{Topic: "orders/new", Time: time.Now()}})
	}

	rabbit.Start()
	if err := send("erp", "first"); err != nil {
		t.Fatal(err)
	}
	if err := send("intruder", "x"); err == nil || strings.Contains(err.Error(), "wrong") {
		t.Errorf("with a wrong password: %v", err)
	}
	rabbit.Crash()
	if err := send("erp", "second"); err == nil {
		t.Error("a dead broker accepted a message")
	}
	rabbit.Start()
	if err := send("erp", "second"); err != nil {
		t.Fatal(err)
	}

	conn, err := goamqp.Dial(ctx, rabbit.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		t.Fatal(err)
	}
	receiver, err := session.NewReceiver(ctx, "/amq/queue/invoices", &goamqp.ReceiverOptions{Credit: 10})
	if err != nil {
		t.Fatal(err)
	}
	for _, id := range []string{"first", "second"} {
		m, err := receiver.Receive(ctx, nil)
		if err != nil || string(m.GetData()) != "<"+id+"/>" || m.Properties.MessageID != id || m.ApplicationProperties["topic"] != "orders/new" {
			t.Fatalf("got %+v, %v; want %s", m, err, id)
		}
	}
}

func TestBadTargets(t *testing.T) {
	for _, target := range []Target{{"http://127.0.0.1", "q"}, {"amqp://127.0.0.1", ""}, {"amqp://u:hunter%2@127.0.0.1", "q"}} {
		if _, err := New(map[string]Target{"x": target}); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%v: got %v", target, err)
		}
	}
}
