package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"

	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrate applies the numbered migrations that the database lacks. They only go forward.
func migrate(ctx context.Context, db *sql.DB, name goose.Dialect, d dialect, opts ...goose.ProviderOption) error {
	migrations, err := loadMigrations(d)
	if err != nil {
		return err
	}
	opts = append(opts, goose.WithGoMigrations(migrations...), goose.WithDisableGlobalRegistry(true),
		goose.WithTableName("migrations"))
	provider, err := goose.NewProvider(name, db, nil, opts...)
	if err != nil {
		return err
	}
	// This takes the lock, so nodes that start together make the version table once.
	current, err := provider.GetDBVersion(ctx)
	if err != nil {
		return err
	}
	if known := migrations[len(migrations)-1].Version; current > known {
		return fmt.Errorf("a newer msh wrote this store (format %d; this version knows %d): upgrade msh", current, known)
	}
	_, err = provider.Up(ctx)
	return err
}

func loadMigrations(d dialect) ([]*goose.Migration, error) {
	files, err := migrationFiles.ReadDir("migrations")
	if err != nil {
		return nil, err
	}
	var migrations []*goose.Migration
	for _, file := range files {
		version, err := goose.NumericComponent(file.Name())
		if err != nil {
			return nil, err
		}
		text, err := migrationFiles.ReadFile("migrations/" + file.Name())
		if err != nil {
			return nil, err
		}
		up := &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, d.types.Replace(string(text)))
			return err
		}}
		migrations = append(migrations, goose.NewGoMigration(version, up, nil))
	}
	return migrations, nil
}
