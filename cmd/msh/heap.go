package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// leastHeadroom is how far the heap may always grow between collections. By default it may only double, and ours is
// so small that the collector would take a fifth of the CPU. A higher GOGC would multiply a large heap too.
const leastHeadroom = 16 << 20

// keepHeadroom sets the collector's pace now, and again after each collection.
func keepHeadroom(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	const smallestHeap = 4 << 20 // the runtime takes the percentage of at least this
	debug.SetGCPercent(max(100, int(100*leastHeadroom/max(runtimeMetric("/gc/heap/live:bytes"), smallestHeap))))
	runtime.AddCleanup(new(*byte), keepHeadroom, ctx)
}

// freeWhenIdle gives memory back after a busy spell. The runtime would take minutes.
func freeWhenIdle(ctx context.Context) {
	const quiet = 256 << 10 // bytes allocated in one tick
	var last, freedAt uint64
	for ticks := time.Tick(2 * time.Second); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		allocated := runtimeMetric("/gc/heap/allocs:bytes")
		if allocated-last < quiet && allocated-freedAt > leastHeadroom/4 {
			runtime.GC() // a sync.Pool empties only at the second collection
			debug.FreeOSMemory()
			freedAt = allocated
		}
		last = allocated
	}
}

func runtimeMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
