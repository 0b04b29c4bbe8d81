package store

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func (s fixture) backup() []byte {
	var file bytes.Buffer
	must(s.Backup(s.t.Context(), &file))
	return file.Bytes()
}

func restore(t *testing.T, opts Options, backup []byte) fixture {
	t.Helper()
	ok(t, errOf(Restore(t.Context(), opts, bytes.NewReader(backup))))
	return open(t, opts)
}

// dump asks the database itself for its tables, and so checks the list that a backup goes by.
func (s fixture) dump() map[string][]string {
	query := `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'`
	if isPostgres(s.opts.Database) {
		query = `SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`
	}
	db, tables := must(s.db.direct()), map[string][]string{}
	defer db.Close()
	ok(s.t, plainSession{s.t.Context(), db}.query(query, nil, func(r scanner) error {
		var name string
		err := r.Scan(&name)
		tables[name] = nil
		return err
	}))
	delete(tables, "migrations")
	for name := range tables {
		rows := must(db.Query(`SELECT * FROM ` + name))
		values, cells := make([]any, len(must(rows.Columns()))), []any{}
		for i := range values {
			cells = append(cells, &values[i])
		}
		for rows.Next() {
			ok(s.t, rows.Scan(cells...))
			tables[name] = append(tables[name], fmt.Sprintf("%q", values))
		}
		ok(s.t, rows.Err())
		slices.Sort(tables[name])
	}
	return tables
}

func TestABackupHoldsEveryRowAndPayload(t *testing.T) {
	onBoth(t, func(t *testing.T, from fixture) {
		from.populate()
		backup := from.backup()
		// What a restore changes on purpose, done to the original.
		ok(t, from.Enqueue(t.Context(), NewJob{Subject: kindRestored}))
		ok(t, from.finishRestore(t.Context()))
		const sameTimes = `UPDATE attempts SET started_at = 0, ended_at = 0 WHERE address LIKE '%restore'`
		from.sql(sameTimes)
		postgres.Databases(t, func(t *testing.T, database string) {
			opts := options(t, database)
			if isPostgres(database) {
				opts = inS3(t, opts)
			}
			to := restore(t, opts, backup)
			to.sql(sameTimes)
			equal(t, "rows", to.dump(), from.dump())
			equal(t, "findings", to.findings(), nil)
			to.submit() // the numbers of jobs go on
			equal(t, "and back again", restore(t, sqliteOptions(t), to.backup()).findings(), nil)
		})
	})
}

func TestARestoreEndsLeasesAndCertainty(t *testing.T) {
	t.Parallel()
	from := open(t, sqliteOptions(t))
	m := from.submit()
	job := from.lease(KindPush, "globex")
	to := restore(t, sqliteOptions(t), from.backup())
	is(t, to.Renew(t.Context(), job, term), ErrLeaseLost)
	to.begin()(OutcomeRefused, Ending{State: Rejected})
	to.wantState(m.ID, Unconfirmed) // it may have gone out after the backup
}

// stalling calls a function before its first write.
type stalling struct {
	bytes.Buffer
	first func()
}

func (s *stalling) Write(p []byte) (int, error) {
	if first := s.first; first != nil {
		s.first = nil
		first()
	}
	return s.Buffer.Write(p)
}

func TestRetentionWaitsForABackup(t *testing.T) {
	onBoth(t, func(t *testing.T, s fixture) {
		s.receive(s.withPayloads(reception(), large))
		s.deliverAll()
		release := s.holdOrphans(t.Context())
		s.sweep(Retention{Payloads: 1})
		equal(t, "parts and objects", []int{s.count("parts"), len(s.objectNames())}, []int{0, 1})
		release()

		file := stalling{first: func() {
			s.sweep(Retention{})
			equal(t, "objects during the backup", len(s.objectNames()), 1)
		}}
		must(s.Backup(t.Context(), &file))
		s.sweep(Retention{})
		equal(t, "objects afterwards", len(s.objectNames()), 0)

		s.receive(s.withPayloads(reception(), large))
		s.deliverAll()
		ok(t, s.Enqueue(t.Context(), NewJob{Kind: kindBackup, Due: s.Now().Add(time.Minute)}))
		s.advance(2 * time.Minute)
		s.sweep(Retention{Payloads: 1})
		equal(t, "objects after a backup that died", len(s.objectNames()), 0)
	})
}

func TestABackupOfAStoreThatLostAPayload(t *testing.T) {
	t.Parallel()
	s := open(t, sqliteOptions(t))
	s.populate()
	ok(t, s.objects.remove(t.Context(), s.objectNames()[0]))
	summary := must(Restore(t.Context(), sqliteOptions(t), bytes.NewReader(s.backup())))
	equal(t, "payloads, and missing", []int64{summary.Payloads, summary.Missing}, []int64{1, 1})
}

func TestRestoreRefuses(t *testing.T) {
	t.Parallel()
	from := open(t, sqliteOptions(t))
	from.populate()
	backup := from.backup()
	edit := func(old, with string) []byte {
		var edited bytes.Buffer
		w := gzip.NewWriter(&edited)
		must(w.Write(bytes.Replace(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(backup))))), []byte(old), []byte(with), 1)))
		ok(t, w.Close())
		return edited.Bytes()
	}
	postgres.Databases(t, func(t *testing.T, database string) {
		opts := options(t, database)
		refused := func(file []byte, want string) {
			t.Helper()
			if _, err := Restore(t.Context(), opts, bytes.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		refused(nil, "not a file that msh backup wrote")
		refused(must(os.ReadFile(from.opts.Database)), "not a file that msh backup wrote")
		refused(edit(fmt.Sprintf(`"format":%d,"created":"`, latestFormat()), fmt.Sprintf(`"format":%d,"xxxxxx":"`, 10*latestFormat())), "upgrade msh")
		refused(backup[:len(backup)/2], "cut short")
		refused(backup[:len(backup)-1], "cut short")
		refused(edit("0123456789", "0123456780"), "has other bytes")
		refused(edit(`"tokens":1`, `"tokens":2`), "holds less than it says")
		wrongCRC := bytes.Clone(backup)
		wrongCRC[len(backup)-5] ^= 1
		refused(wrongCRC, "damaged")

		running := open(t, opts)
		for running.dialect.serving != "" && running.count("("+running.dialect.serving+") AS nodes") == 0 {
			time.Sleep(5 * time.Millisecond)
		}
		refused(backup, "stop it first")
		ok(t, running.Close())
		to := restore(t, opts, backup)
		equal(t, "findings after all those tries", to.findings(), nil)
		ok(t, to.Close())
		refused(backup, "not empty")
	})
}
