// Command msh is an AS4 gateway, and the tools to use and run one.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	c := &cli{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv}
	os.Exit(c.run(ctx, os.Args[1:]))
}

// commands lists them in the order of the help.
func (c *cli) commands() []*cobra.Command {
	return []*cobra.Command{
		c.demoCommand(),
		c.initCommand(),
		c.checkCommand(),
		c.serveCommand(),
		c.sendCommand(),
		c.receiveCommand(),
		c.pullCommand(),
		c.subscribeCommand(),
		c.publishCommand(),
		c.subscriptionCommand(),
		c.lookupCommand(),
		c.countsCommand(),
		c.sequenceCommand(),
		c.whyCommand(),
		c.messagesCommand(),
		c.partnerCommand(),
		c.certCommand(),
		c.evidenceCommand(),
		c.auditCommand(),
		c.inspectCommand(),
		c.tokenCommand(),
		c.backupCommand(),
		c.restoreCommand(),
		c.fsckCommand(),
		c.benchCommand(),
		c.versionCommand(),
	}
}
