package pki

import (
	"testing"
	"time"
)

func TestCacheIsBounded(t *testing.T) {
	c := newCache[int, int](16, time.Now)
	for i := range 100 {
		c.put(i, i, time.Now().Add(time.Hour), nil)
		if got, ok := c.peek(i); !ok || got != i || len(c.entries) > 16 {
			t.Fatalf("after %d: got %d, %t, with %d entries", i, got, ok, len(c.entries))
		}
	}
}
