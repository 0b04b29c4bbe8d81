// Package store keeps a gateway's state: rows in SQLite or PostgreSQL, large payloads in files.
//
// Each method is a whole business transaction. When one returns nil, what it wrote is synced.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
)

// Errors that tell of the data. Any other error is a fault of the database or the disk, and worth a retry.
var (
	ErrNotFound  = errors.New("not found")
	ErrLeaseLost = errors.New("the lease has ended or another has replaced it")
	ErrTooLong   = errors.New("a MessageId or ref is longer than the limit of 1,000 bytes")
)

// StateError refuses an action that a message's state does not allow.
type StateError struct{ State State }

func (e *StateError) Error() string { return "the message is " + string(e.State) }

// Options says where a store lives. Missing files and folders are made.
type Options struct {
	Database string // the path of an SQLite file, or a postgres:// URL
	Payloads string // the folder for large payloads
	Spool    string // the folder for payloads in transit
}

// Store is safe for concurrent use.
type Store struct {
	db       engine
	dialect  dialect
	payloads string
	spool    string
	watchers watchers
	skew     atomic.Int64 // the database's clock minus ours
}

// Open connects and brings the schema up to date. It refuses a store that a newer version wrote.
func Open(ctx context.Context, opts Options) (*Store, error) {
	postgres := strings.HasPrefix(opts.Database, "postgres://") || strings.HasPrefix(opts.Database, "postgresql://")
	// Taken for a path, a mistyped URL would start an empty store, with the password in its name.
	if !postgres && (opts.Database == "" || strings.Contains(opts.Database, "://") || strings.Contains(opts.Database, "password=")) {
		return nil, errors.New("the database must be the path of an SQLite file, or a URL that starts with postgres://")
	}
	s := &Store{payloads: opts.Payloads, spool: opts.Spool}
	err := errors.Join(makeDir(opts.Payloads), makeDir(opts.Spool))
	if err != nil {
		return nil, err
	}
	if postgres {
		s.dialect = postgresDialect()
		s.db, err = openPostgres(ctx, opts.Database)
	} else {
		s.dialect = sqliteDialect()
		s.db, err = openSQLite(ctx, opts.Database)
	}
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	if err := s.Ping(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close waits for the transactions in progress.
func (s *Store) Close() error { return s.db.close() }

// Now is the time by the database's clock, which all nodes share.
func (s *Store) Now() time.Time {
	return time.Now().Add(time.Duration(s.skew.Load())).UTC().Truncate(time.Microsecond)
}

// Ping checks that the database answers, and sets Now by it.
func (s *Store) Ping(ctx context.Context) error {
	return s.read(ctx, func(t *tx) error {
		var theirs int64
		before := time.Now()
		t.row(s.dialect.clock, nil, &theirs)
		trip := time.Since(before)
		// Within the round trip and the clock's grain there is no telling who is right.
		const grain = 5 * time.Millisecond
		skew := time.UnixMicro(theirs).Sub(before.Add(trip / 2))
		if t.err == nil && (skew-time.Duration(s.skew.Load())).Abs() > trip+grain {
			s.skew.Store(int64(skew))
		}
		return nil
	})
}

// Sweep removes duplicate keys whose window has passed, and the oldest refusals.
func (s *Store) Sweep(ctx context.Context) error {
	// Small batches keep the writer free for messages.
	const batch = 1000
	for removed := batch; removed == batch; {
		err := s.write(ctx, func(t *tx) error {
			removed = 0
			expired := `SELECT ` + t.dialect.rowID + ` FROM seen WHERE expires_at < $1 ORDER BY expires_at LIMIT $2` + t.dialect.skipLocked
			t.rows(`DELETE FROM seen WHERE `+t.dialect.rowID+` `+fmt.Sprintf(t.dialect.among, expired)+` RETURNING 1`,
				args{t.now, batch}, func(scanner) error { removed++; return nil })
			return nil
		})
		if err != nil {
			return err
		}
	}
	return s.write(ctx, func(t *tx) error {
		t.exec(`DELETE FROM refusals WHERE id <= (SELECT id FROM refusals ORDER BY id DESC LIMIT 1 OFFSET $1)`, keptRefusals)
		return nil
	})
}

// NewID makes the id of a message or a refusal. Ids sort by the time they were made.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }
