package store

import (
	"context"
	"time"
)

// Register notes a publisher, unless the owner has as many as the limit already. A zero expiry is never.
func (s *Store) Register(ctx context.Context, id, owner string, expires time.Time, limit int) error {
	return s.write(ctx, func(t *tx) error {
		if t.row(`SELECT 1 FROM registrations WHERE owner = $1 LIMIT 1 OFFSET $2`, args{owner, limit - 1}) {
			return ErrFull
		}
		t.exec(`INSERT INTO registrations (id, owner, expires_at) VALUES ($1, $2, $3)`, id, owner, nullableTime(expires))
		return nil
	})
}

// Unregister removes an owner's registration, or anyone's, that has not expired.
func (s *Store) Unregister(ctx context.Context, id, owner string) error {
	return s.write(ctx, func(t *tx) error {
		return found(t.row(`DELETE FROM registrations WHERE id = $1 AND (owner = $2 OR $2 = '')
			AND (expires_at IS NULL OR expires_at > $3) RETURNING 1`, args{id, owner, t.now}))
	})
}
