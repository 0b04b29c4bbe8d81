package reliability_test

import (
	"fmt"
	"log"

	"example.com/msh/reliability"
)

// The second of three messages is lost, and so it alone is due again.
func Example() {
	source := reliability.Source{Phase: reliability.Creating}
	destination := reliability.Destination{Phase: reliability.Open}
	for _, message := range []string{"order", "change", "invoice"} {
		source.Admit(message, false)
	}
	source.Open(true, reliability.NoDiscard)
	for _, message := range []string{"order", "invoice"} {
		if _, err := destination.Accept(source.Number(message)); err != nil {
			log.Panic(err)
		}
	}
	fmt.Println("accepted", destination.Accepted, "and deliverable through", destination.Through)

	settled, _, err := source.Acknowledge(destination.Ack())
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("settled", settled)
	for _, slot := range source.Due() {
		fmt.Println("due", slot.Message, slot.Number)
	}
	// Output:
	// accepted [{1 1} {3 3}] and deliverable through 1
	// settled [order invoice]
	// due change 2
}
