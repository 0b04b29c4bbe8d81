package store

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
)

// leadGroup puts a pause for each party in one group, by playing its leader. Each result comes when its member has it.
func leadGroup(t *testing.T, e postgresEngine, parties ...any) (results []chan error) {
	for range groupsAtOnce {
		e.leading <- struct{}{}
	}
	var group []*insertion
	for _, party := range parties {
		result := make(chan error, 1)
		go func() {
			result <- e.insert(t.Context(), []*pgx.QueuedQuery{{SQL: `INSERT INTO pauses VALUES ($1, txid_current())`, Arguments: args{party}}})
		}()
		results, group = append(results, result), append(group, <-e.waiting)
	}
	e.lead(t.Context(), group)
	for range groupsAtOnce {
		<-e.leading
	}
	return results
}

func TestInsertionsShareACommitButNoFailure(t *testing.T) {
	t.Parallel()
	s := open(t, options(t, postgres.NewDatabase(t)))
	e := s.db.(postgresEngine)
	for _, result := range leadGroup(t, e, "a", "b", "c") {
		ok(t, <-result)
	}
	equal(t, "commits", s.count(`(SELECT DISTINCT paused_at FROM pauses) AS commits`), 1)

	s.sql(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE EXCEPTION ''no''; END'`)
	s.sql(`CREATE CONSTRAINT TRIGGER late AFTER INSERT ON pauses INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.party = 'late') EXECUTE FUNCTION refuse()`)
	for name, bad := range map[string]any{"a duplicate": "a", "breaks a rule": nil, "cannot be encoded": struct{}{}, "fails at the commit": "late"} {
		before := s.count("pauses")
		results := leadGroup(t, e, name+" 1", bad, name+" 2")
		ok(t, errors.Join(<-results[0], <-results[2]))
		if err := <-results[1]; err == nil || errors.Is(err, errUncertain) || errors.Is(err, errUnique) != (bad == "a") {
			t.Errorf("%s: got %v", name, err)
		}
		equal(t, name+": rows", s.count("pauses"), before+2)
	}
}

func TestAnInsertionWaitsForALockAlone(t *testing.T) {
	t.Parallel()
	s := open(t, options(t, postgres.NewDatabase(t)))
	e := s.db.(postgresEngine)
	otherNode := must(e.pool.Begin(t.Context()))
	must(otherNode.Exec(t.Context(), `INSERT INTO pauses VALUES ('x', 0), ('y', 0)`))
	alone, group := leadGroup(t, e, "x"), leadGroup(t, e, "a", "y", "b")
	ok(t, errors.Join(<-group[0], <-group[2], s.Pause(t.Context(), "c")))
	equal(t, "answers before the lock is free", len(alone[0])+len(group[1]), 0)
	ok(t, otherNode.Rollback(t.Context()))
	ok(t, errors.Join(<-alone[0], <-group[1]))
}

func TestGroupsLockSharedRowsInOneOrder(t *testing.T) {
	order := func(channels ...string) (locked []string) {
		p := &pipeline{}
		for _, channel := range channels {
			(&tx{session: p, dialect: postgresDialect()}).enqueue(NewJob{Kind: KindMPC, Destination: channel})
		}
		equal(t, "it fits a group", p.fitsAGroup(), true)
		slices.SortStableFunc(p.held, lockingOrder)
		for _, q := range p.held {
			locked = append(locked, fmt.Sprint(q.Arguments[:2]))
		}
		return locked
	}
	equal(t, "one order", order("a", "b"), []string{"[mpc a]", "[mpc b]", "[a 1]", "[b 1]"})
	equal(t, "the other", order("b", "a"), []string{"[mpc b]", "[mpc a]", "[a 1]", "[b 1]"})
}

func TestALargeInsertionJoinsNoGroup(t *testing.T) {
	p := &pipeline{}
	(&tx{session: p, dialect: postgresDialect()}).enqueue(NewJob{Body: make([]byte, largestInsertion+1)})
	equal(t, "it fits a group", p.fitsAGroup(), false)
}
