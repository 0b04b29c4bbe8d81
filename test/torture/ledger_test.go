package torture

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
)

// ledger is the checker. It lives outside the gateways, and knows only what backends and subscribers were told.
type ledger struct {
	mu          sync.Mutex
	accepted    map[document]string // the digest of what got a 202
	sightings   map[string][]sighting
	acked       map[string]bool // by the receiver's id
	afterAck    []document
	subscribers []string
	arrived     map[document]bool // in the inbox
}

// document is a backend's own name for one.
type document struct {
	flow   string
	number int
}

// sighting is one time that the inbox or a subscriber showed a document.
type sighting struct {
	document
	id     string // under which it came
	digest string
}

const inbox = "the inbox"

func newLedger(subscribers ...string) *ledger {
	return &ledger{accepted: map[document]string{}, sightings: map[string][]sighting{}, acked: map[string]bool{},
		subscribers: subscribers, arrived: map[document]bool{}}
}

func (l *ledger) accept(d document, digest string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.accepted[d] = digest
}

func (l *ledger) see(where string, s sighting) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sightings[where] = append(l.sightings[where], s)
	if where == inbox {
		l.arrived[s.document] = true
	}
}

// lease is for the moment at which the inbox hands a document out.
func (l *ledger) lease(d document, id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.acked[id] {
		l.afterAck = append(l.afterAck, d)
	}
}

func (l *ledger) ack(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acked[id] = true
}

func (l *ledger) counts() (accepted, arrived int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.accepted), len(l.arrived)
}

// breaches lists the promises that were broken. It is for when the gateways have nothing left to do.
func (l *ledger) breaches() (list []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	breach := func(where string, d document, what string) {
		list = append(list, fmt.Sprintf("%s: %s %d %s", where, d.flow, d.number, what))
	}
	for _, where := range append([]string{inbox}, l.subscribers...) {
		ids, last := map[document]string{}, map[string]int{}
		for _, s := range l.sightings[where] {
			id, again := ids[s.document]
			switch digest, accepted := l.accepted[s.document]; {
			case !accepted:
				breach(where, s.document, "was never accepted")
			case s.digest != digest:
				breach(where, s.document, "has other bytes")
			case again && id != s.id:
				breach(where, s.document, "came under two ids")
			case !again && isOrdered(s.flow) && s.number < last[s.flow]:
				breach(where, s.document, "is out of order")
			}
			ids[s.document], last[s.flow] = s.id, max(last[s.flow], s.number)
		}
		for d := range l.accepted {
			if _, came := ids[d]; !came {
				breach(where, d, "is lost")
			}
		}
	}
	for _, d := range l.afterAck {
		breach(inbox, d, "came again after its ack")
	}
	slices.Sort(list)
	return list
}

func (l *ledger) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	byFlow := map[string]int{}
	for d := range l.accepted {
		byFlow[d.flow]++
	}
	var words []string
	for _, flow := range slices.Sorted(maps.Keys(byFlow)) {
		words = append(words, fmt.Sprintf("%s %d", flow, byFlow[flow]))
	}
	return fmt.Sprintf("%d documents (%s)", len(l.accepted), strings.Join(words, ", "))
}

func TestTheCheckerKnowsEachBreach(t *testing.T) {
	first, second := sighting{document{"ordered-push", 1}, "a", "x"}, sighting{document{"ordered-push", 2}, "b", "y"}
	for want, seen := range map[string][]sighting{
		"":                                     {first, second, first},
		"hook: ordered-push 1 is lost":         {second},
		"hook: ordered-push 1 is out of order": {second, first},
		"hook: ordered-push 2 came under two ids": {first, second, {second.document, "c", "y"}},
		"hook: ordered-push 2 has other bytes":    {first, {second.document, "b", "z"}},
		"hook: push 9 was never accepted":         {first, second, {document{"push", 9}, "c", "z"}},
	} {
		l := newLedger("hook")
		for _, s := range []sighting{first, second} {
			l.accept(s.document, s.digest)
			l.see(inbox, s)
		}
		for _, s := range seen {
			l.see("hook", s)
		}
		if got := strings.Join(l.breaches(), "\n"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		l.ack(first.id)
		l.lease(first.document, first.id)
		if !slices.Contains(l.breaches(), "the inbox: ordered-push 1 came again after its ack") {
			t.Errorf("got %q", l.breaches())
		}
	}
}
