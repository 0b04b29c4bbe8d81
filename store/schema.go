package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

// table is what backup and restore know of one. They name none, so a migration cannot add one that they miss.
type table struct {
	name    string
	columns []column
	seeds   int // the rows that migrations put in it
}

type column struct {
	name, kind string // kind is TEXT, BLOB or INTEGER
	serial     bool   // it may have a sequence
}

func (t table) columnList() string {
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = `"` + c.name + `"`
	}
	return strings.Join(names, ", ")
}

// tablesOf runs the migrations of a format in memory, and reads off their tables in the order they were made.
func tablesOf(ctx context.Context, format int64) (tables []table, err error) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // each connection would have a database of its own
	if err := migrate(ctx, db, sqliteDialect(), format); err != nil {
		return nil, err
	}
	t := &tx{session: plainSession{ctx, db}}
	t.rows(`SELECT s.name, c.name, replace(upper(c.type), 'BIGINT', 'INTEGER'), c.pk = 1 AND upper(c.type) = 'INTEGER'
		FROM sqlite_schema AS s, pragma_table_info(s.name) AS c
		WHERE s.type = 'table' AND s.name <> 'migrations' AND s.name NOT LIKE 'sqlite%' ORDER BY s.rowid, c.cid`, nil, func(r scanner) error {
		var name string
		var c column
		if err := r.Scan(&name, &c.name, &c.kind, &c.serial); err != nil {
			return err
		}
		if c.kind != "TEXT" && c.kind != "BLOB" && c.kind != "INTEGER" {
			return fmt.Errorf("a backup cannot carry %s.%s, of type %s", name, c.name, c.kind)
		}
		if len(tables) == 0 || tables[len(tables)-1].name != name {
			tables = append(tables, table{name: name})
		}
		tables[len(tables)-1].columns = append(tables[len(tables)-1].columns, c)
		return nil
	})
	for i := range tables {
		t.row(`SELECT count(*) FROM `+tables[i].name, nil, &tables[i].seeds)
	}
	return tables, t.err
}

// whole runs a transaction that may take as long as the store is large. A read-only one sees one moment, and holds up no writer.
func (s *Store) whole(ctx context.Context, readOnly bool, f func(*tx) error) error {
	db, err := s.db.direct()
	if err != nil {
		return err
	}
	defer db.Close()
	transaction, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: s.dialect.snapshot, ReadOnly: readOnly})
	if err != nil {
		return err
	}
	defer func() { _ = transaction.Rollback() }()
	if err := (&tx{session: plainSession{ctx, transaction}, dialect: s.dialect, now: s.Now()}).run(f); err != nil {
		return err
	}
	return transaction.Commit()
}

// plainSession runs each statement at once, on a sql.DB or a sql.Tx.
type plainSession struct {
	ctx context.Context
	db  interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	}
}

func (p plainSession) exec(query string, values []any) error {
	_, err := p.db.ExecContext(p.ctx, query, values...)
	return err
}

func (p plainSession) queryLater(query string, values []any, each func(scanner) error) error {
	return p.query(query, values, each)
}

func (p plainSession) query(query string, values []any, each func(scanner) error) error {
	rows, err := p.db.QueryContext(p.ctx, query, values...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
