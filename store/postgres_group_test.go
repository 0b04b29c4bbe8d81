package store

import (
	"errors"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestInsertionsShareACommitButNoFailure(t *testing.T) {
	t.Parallel()
	s := open(t, options(t, postgres.NewDatabase(t)))
	e := s.db.(postgresEngine)
	// together puts all in one group, by playing its leader.
	together := func(parties ...string) []error {
		errs, group := make([]error, len(parties)), make([]*insertion, len(parties))
		for range groupsAtOnce {
			e.leading <- struct{}{}
		}
		var members sync.WaitGroup
		for i, party := range parties {
			members.Go(func() {
				errs[i] = e.insert(t.Context(), []*pgx.QueuedQuery{{SQL: `INSERT INTO pauses VALUES ($1, txid_current())`, Arguments: args{party}}})
			})
			group[i] = <-e.waiting
		}
		e.lead(t.Context(), group)
		members.Wait()
		for range groupsAtOnce {
			<-e.leading
		}
		return errs
	}
	count := func() (rowsAndCommits [2]int) {
		ok(t, e.pool.QueryRow(t.Context(), `SELECT count(*), count(DISTINCT paused_at) FROM pauses`).Scan(&rowsAndCommits[0], &rowsAndCommits[1]))
		return rowsAndCommits
	}
	ok(t, errors.Join(together("a", "b", "c")...))
	equal(t, "rows and commits", count(), [2]int{3, 1})

	errs := together("d", "a", "e")
	ok(t, errors.Join(errs[0], errs[2]))
	equal(t, "the duplicate is refused", errors.Is(errs[1], errUnique), true)
	equal(t, "rows and commits", count(), [2]int{5, 3})
}
