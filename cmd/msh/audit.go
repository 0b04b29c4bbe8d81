package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"example.com/msh/client"
)

func (c *cli) auditCommand() *cobra.Command {
	var since time.Time
	cmd := &cobra.Command{Use: "audit", Short: "List operators' actions and looks at payloads, the newest first", Example: "  msh audit --since 24h", Args: cobra.NoArgs}
	cmd.Flags().Var(moment{&since, -1}, "since", "only those since a time, or a duration ago")
	limit := limitFlag(cmd)
	return c.viaAPIOrStore(cmd, func(ctx context.Context, api *client.Client, _ []string) error {
		list, err := collect(api.Audit(ctx, since), *limit)
		if err != nil {
			return err
		}
		return c.report(map[string]any{"entries": list}, func() {
			rows := [][]string{{"TIME", "TOKEN", "FROM", "ACTION", "SUBJECT"}}
			for _, e := range list {
				rows = append(rows, []string{clock(e.CreatedAt), cmp.Or(e.TokenName, "(api.token)"), e.Remote, e.Action, e.Subject})
			}
			c.table(rows)
		})
	})
}
