package notify

import (
	"context"
	"sync"

	"example.com/msh/store"
)

const recentBytes = 16 << 20

// recent keeps the publications that were last used, so that each consumer need not read them again.
type recent struct {
	mu           sync.Mutex
	newer, older map[int64]*store.Publication
	size         int // of newer
}

func (r *recent) add(seq int64, p *store.Publication) {
	const overhead = 512
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.size > recentBytes/2 {
		r.newer, r.older, r.size = nil, r.newer, 0
	}
	r.newer, r.size = put(r.newer, seq, p), r.size+len(p.Body)+len(p.Producer)+overhead
}

func (r *recent) get(seq int64) *store.Publication {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.newer[seq]; p != nil {
		return p
	}
	return r.older[seq]
}

func (b *Broker) load(ctx context.Context, seq int64) (*store.Publication, error) {
	if p := b.recent.get(seq); p != nil {
		return p, nil
	}
	p, err := b.store.Publication(ctx, seq)
	if err == nil {
		b.recent.add(seq, p)
	}
	return p, err
}
