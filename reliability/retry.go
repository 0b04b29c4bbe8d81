// Package reliability decides when a message is sent again, and holds the two ends of a WS-ReliableMessaging 1.2
// sequence. Their methods are pure transitions: the caller loads an end, changes it and stores it in one transaction.
package reliability

import (
	"math/rand/v2"
	"time"
)

// Schedule retries for a limited time, at intervals that double.
type Schedule struct {
	For         time.Duration // from the first attempt
	Interval    time.Duration // after the first attempt
	MaxInterval time.Duration
}

// Delay is the wait after a number of failed attempts. Up to a fifth of it is cut at random,
// so that messages that failed together do not come back together.
func (s Schedule) Delay(attempts int) time.Duration {
	limit := max(s.MaxInterval, s.Interval)
	delay := s.Interval
	for ; attempts > 1 && delay > 0 && delay < limit; attempts-- {
		delay += min(delay, limit-delay)
	}
	return delay - rand.N(delay/5+1)
}

// Next is the time of the next attempt, or false once the time is up. The last attempt is made as the time ends.
func (s Schedule) Next(first, now time.Time, attempts int) (time.Time, bool) {
	left := s.For - now.Sub(first)
	if left <= 0 {
		return time.Time{}, false
	}
	return now.Add(min(s.Delay(attempts), left)), true
}
