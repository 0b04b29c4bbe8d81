package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// Address reserves a loopback HOST:PORT until the test ends. Nothing listens on it.
//
// The port lies below those that systems hand out by themselves. The UDP port of the same number is held as
// the lock that keeps other test processes off it.
func Address(t testing.TB) string {
	t.Helper()
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 10000+rand.IntN(6000))
		lock, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		// Dialling, since a listener could stay open for a moment in a child that another test is starting.
		if conn, err := net.Dial("tcp", address); err == nil {
			_, _ = conn.Close(), lock.Close()
			continue
		}
		t.Cleanup(func() { _ = lock.Close() })
		return address
	}
	t.Fatal("no free loopback port between 10000 and 16000")
	return ""
}
