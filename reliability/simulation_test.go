package reliability

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

var (
	seeds  = flag.Int("seeds", 300, "how many seeds TestSimulation runs for each assurance")
	replay = flag.Int("seed", -1, "run this seed alone, and log each step")
)

// contract is a delivery assurance. At least once, the destination does not know a message again in a later sequence.
// At most once, the source sends a message a single time.
type contract struct {
	name                    string
	retransmit, dedupe, ord bool
}

var contracts = []contract{
	{"at-least-once", true, false, false}, {"at-least-once in order", true, false, true},
	{"at-most-once", false, true, false}, {"at-most-once in order", false, true, true},
	{"exactly-once", true, true, false}, {"exactly-once in order", true, true, true},
}

func TestSimulation(t *testing.T) {
	for _, c := range contracts {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			first, end, trace := 0, *seeds, func(string, ...any) {}
			if *replay >= 0 {
				first, end, trace = *replay, *replay+1, t.Logf
			}
			happened := map[string]int{}
			for seed := first; seed < end; seed++ {
				w := newWorld(c, seed, happened, trace)
				if err := w.run(); err != nil {
					t.Fatalf("%v\nreplay: go test ./reliability -v -run '%s$' -seed %d", err, t.Name(), seed)
				}
			}
			for _, event := range []string{"drop", "double", "source restarts", "destination restarts", "destination forgets", "abandon", "successor"} {
				if *replay < 0 && happened[event] == 0 {
					t.Errorf("no seed led to the event %q", event)
				}
			}
		})
	}
}

// packet is a request or, with answer set, the answer to one.
type packet struct {
	op       string // create, message, close or terminate
	answer   bool
	request  int // which of the source's sequences it is about
	sequence int // the destination's identifier
	number   int64
	message  string
	ack      Ack
	fault    Fault
}

// sourceDisk and destinationDisk are all that survives a restart.
type sourceDisk struct {
	Source     *Source
	Generation int
	Identifier int
	Waiting    []string
	Outcome    map[string]string // arrived or abandoned
	Tried      map[string]bool
}

type destinationDisk struct {
	Sequences []*Destination
	Held      []map[int64]string // for each sequence
	Seen      map[string]bool
	Delivered []string
}

type world struct {
	contract
	rand       *rand.Rand
	happened   map[string]int
	trace      func(string, ...any)
	src        sourceDisk
	dst        destinationDisk
	network    []packet
	total      int
	submitted  int
	loss       float64
	receipts   bool
	violations []error
}

func newWorld(c contract, seed int, happened map[string]int, trace func(string, ...any)) *world {
	r := rand.New(rand.NewPCG(uint64(seed), 0))
	return &world{contract: c, rand: r, happened: happened, trace: trace,
		total: 1 + r.IntN(40), loss: r.Float64() / 2, receipts: r.IntN(2) == 0,
		src: sourceDisk{Source: &Source{Phase: Creating}, Outcome: map[string]string{}, Tried: map[string]bool{}},
		dst: destinationDisk{Seen: map[string]bool{}}}
}

func (w *world) note(event string, about any) {
	w.happened[event]++
	w.trace("%s %+v", event, about)
}

// run has a stormy time, and then a calm one in which all must come to rest.
func (w *world) run() error {
	for range 20 * w.total {
		w.step()
		w.mishap()
	}
	w.loss = 0
	for steps := 0; w.submitted < w.total || len(w.src.Waiting)+len(w.src.Source.Slots)+len(w.network) > 0; steps++ {
		if steps > 100_000 {
			return fmt.Errorf("the line is stuck: %+v", *w.src.Source)
		}
		w.step()
	}
	return w.judge()
}

func (w *world) step() {
	switch n := w.rand.IntN(10); {
	case n < 1 && w.submitted < w.total:
		w.src.Waiting = append(w.src.Waiting, strconv.Itoa(w.submitted))
		w.submitted++
	case n < 4:
		w.attempt()
	case len(w.network) > 0:
		// Any packet may be next, which both delays and reorders.
		i := w.rand.IntN(len(w.network))
		p := w.network[i]
		if w.network = slices.Delete(w.network, i, i+1); p.answer {
			w.atSource(p)
		} else {
			w.atDestination(p)
		}
	}
	for ; len(w.src.Waiting) > 0 && w.src.Source.Room() > 0; w.src.Waiting = w.src.Waiting[1:] {
		w.src.Source.Admit(w.src.Waiting[0], w.receipts)
	}
}

func (w *world) mishap() {
	switch s := w.src.Source; w.rand.IntN(300) {
	case 0, 1:
		w.note("source restarts", nil)
		w.src = reloaded(w.src)
		w.network = slices.DeleteFunc(w.network, func(p packet) bool { return p.answer })
	case 2, 3:
		w.note("destination restarts", nil)
		w.dst = reloaded(w.dst)
		w.network = slices.DeleteFunc(w.network, func(p packet) bool { return !p.answer })
	case 4:
		w.note("destination forgets", nil)
		for _, d := range w.dst.Sequences {
			d.Terminate(0)
		}
	case 5:
		w.note("destination closes", nil)
		for _, d := range w.dst.Sequences {
			d.Close(0)
		}
	case 6:
		w.note("source closes", nil)
		s.Close()
	case 7:
		if len(s.Slots) > 0 {
			w.abandon(s.Slots[w.rand.IntN(len(s.Slots))].Message)
		}
	}
}

func reloaded[T any](disk T) (loaded T) {
	data, err := json.Marshal(disk)
	if err = errors.Join(err, json.Unmarshal(data, &loaded)); err != nil {
		panic(err)
	}
	return loaded
}

func (w *world) send(p packet) {
	if w.rand.Float64() < w.loss {
		w.note("drop", p)
		return
	}
	w.note("send", p)
	if w.network = append(w.network, p); w.rand.Float64() < w.loss/2 {
		w.note("double", p)
		w.network = append(w.network, p)
	}
}

func (w *world) abandon(message string) {
	if w.src.Outcome[message] == "" {
		w.note("abandon", message)
		w.src.Outcome[message] = "abandoned"
		w.src.Source.Abandon(message)
	}
}

func (w *world) attempt() {
	s := w.src.Source
	due := s.Due()
	if len(due) == 0 {
		return
	}
	p := packet{request: w.src.Generation, sequence: w.src.Identifier, number: s.Last, message: due[w.rand.IntN(len(due))].Message}
	p.op = map[Phase]string{Creating: "create", Open: "message", Closing: "close", Closed: "terminate"}[s.Phase]
	if s.Phase == Open {
		if !w.retransmit && w.src.Tried[p.message] && w.src.Outcome[p.message] == "" {
			if w.rand.IntN(8) == 0 { // its wait for an answer is over
				w.abandon(p.message)
			}
			return
		}
		p.number, w.src.Tried[p.message] = s.Number(p.message), true
	}
	w.send(p)
}

func (w *world) atSource(p packet) {
	s := w.src.Source
	if p.op == "message" && p.fault == "" && w.receipts && w.src.Outcome[p.message] == "" {
		w.src.Outcome[p.message] = "arrived" // a Receipt counts whichever sequence it came in
		s.Settle(p.message)
	}
	if p.request != w.src.Generation {
		return
	}
	if p.op == "create" {
		if s.Phase == Creating {
			w.src.Identifier = p.sequence
			s.Open(w.ord, NoDiscard)
		}
		return
	}
	settled, _, err := s.Acknowledge(p.ack)
	w.violations = append(w.violations, err)
	for _, message := range settled {
		if !w.dst.Seen[message] {
			w.violations = append(w.violations, fmt.Errorf("the producer was told that message %s had arrived before it had", message))
		}
		w.src.Outcome[message] = "arrived"
	}
	if p.op == "terminate" || p.fault == UnknownSequence {
		w.note("successor", *s)
		w.src.Source = s.Successor()
		w.src.Generation++
	}
}

func (w *world) atDestination(p packet) {
	p.answer = true
	if p.op == "create" {
		p.sequence = len(w.dst.Sequences)
		w.dst.Sequences, w.dst.Held = append(w.dst.Sequences, &Destination{Phase: Open}), append(w.dst.Held, map[int64]string{})
		w.send(p)
		return
	}
	d := w.dst.Sequences[p.sequence]
	switch {
	case d.Phase == Terminated:
		p.fault = UnknownSequence
	case p.op == "close":
		d.Close(p.number)
	case p.op == "terminate":
		d.Terminate(p.number)
	default:
		repeated, err := d.Accept(p.number)
		if p.fault, _ = errors.AsType[Fault](err); err == nil && !repeated {
			w.take(p)
		}
	}
	if p.fault != UnknownSequence {
		p.ack = d.Ack()
	}
	w.send(p)
}

// take does what the store does with a message that has a new number.
func (w *world) take(p packet) {
	wanted := !w.dedupe || !w.dst.Seen[p.message]
	w.dst.Seen[p.message] = true
	for _, held := range w.dst.Held { // one that an earlier sequence holds moves to this one
		before := len(held)
		maps.DeleteFunc(held, func(_ int64, message string) bool { return message == p.message })
		wanted = wanted || len(held) < before
	}
	held := w.dst.Held[p.sequence]
	if wanted {
		held[p.number] = p.message
	}
	for _, n := range slices.Sorted(maps.Keys(held)) {
		if !w.ord || n <= w.dst.Sequences[p.sequence].Through {
			w.note("deliver", held[n])
			w.dst.Delivered = append(w.dst.Delivered, held[n])
			delete(held, n)
		}
	}
}

func (w *world) judge() error {
	count, highest := map[string]int{}, -1
	for _, message := range w.dst.Delivered {
		n, _ := strconv.Atoi(message)
		if count[message]++; count[message] > 1 && w.dedupe {
			return fmt.Errorf("message %s was delivered twice: %v", message, w.dst.Delivered)
		} else if count[message] == 1 && w.ord && n < highest {
			return fmt.Errorf("message %s was delivered after %d: %v", message, highest, w.dst.Delivered)
		}
		highest = max(highest, n)
	}
	for n := range w.total {
		switch message := strconv.Itoa(n); {
		case w.src.Outcome[message] == "":
			return fmt.Errorf("the producer of message %s was told nothing", message)
		case w.src.Outcome[message] == "arrived" && count[message] == 0:
			return fmt.Errorf("message %s counts as arrived, and was never delivered: %v", message, w.dst.Delivered)
		}
	}
	return errors.Join(w.violations...)
}
