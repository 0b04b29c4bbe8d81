package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"example.com/msh/client"
	"example.com/msh/internal/durable"
	"example.com/msh/internal/folder"
)

// leaseTerm is short, and renewed, so that a receive that is killed delays its message only a little.
const leaseTerm = 30 * time.Second

type receiveOptions struct {
	client.LeaseOptions
	dir    string
	follow bool
}

// saved is a message that has been written to files.
type saved struct {
	client.Message
	Files []string `json:"files"`
}

func (c *cli) receiveCommand() *cobra.Command {
	var opts receiveOptions
	cmd := &cobra.Command{
		Use:   "receive --to DIR",
		Short: "Drain the inbox into files",
		Long: `Write each message of the inbox to a folder: its payloads as ID-0.xml, ID-1.pdf and so on, and then
its header as ID.json. A Peppol document is also written without its envelope, as ID-document.xml.
A message is acknowledged once its files are synced; if it comes again, so do the same names.

This works whether or not the gateway is running.`,
		Example: "  msh receive --to inbox\n  msh receive --to inbox --pmode invoices --follow",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.dir, "to", "", "the `folder` to write to")
	flags.StringVar(&opts.PMode, "pmode", "", "only messages of this P-Mode")
	flags.StringVar(&opts.Party, "party", "", "only messages from or to this party")
	flags.DurationVar(&opts.Wait, "wait", 0, "how long to wait for a first message; at most 5m")
	flags.BoolVar(&opts.follow, "follow", false, "go on until interrupted; --json then prints a line for each message")
	_ = cmd.MarkFlagRequired("to")
	return c.viaAPIOrStore(cmd, func(ctx context.Context, api *client.Client, _ []string) error { return c.receive(ctx, api, opts) })
}

func (c *cli) receive(ctx context.Context, api *client.Client, opts receiveOptions) error {
	all := []saved{}
	err := c.drainInbox(ctx, api, opts, func(s saved) error {
		if opts.follow || !c.json {
			return c.report(s, func() { c.printSaved(s) })
		}
		all = append(all, s)
		return nil
	})
	switch {
	case opts.follow && ctx.Err() != nil:
		return nil //nolint:nilerr // an interrupt is how --follow ends
	case err != nil && len(all) == 0:
		return err
	}
	// What was acknowledged before a failure is still reported.
	if reportErr := c.report(map[string][]saved{"messages": all}, func() {}); err == nil {
		return reportErr
	}
	return err
}

func (c *cli) printSaved(s saved) {
	for _, file := range s.Files {
		c.say("%s  from %s  %s", file, s.From, s.Action)
	}
}

func (c *cli) drainInbox(ctx context.Context, api *client.Client, opts receiveOptions, done func(saved) error) error {
	if err := os.MkdirAll(opts.dir, 0o755); err != nil {
		return err
	}
	opts.Max, opts.Lease = 1, leaseTerm
	for {
		if opts.follow {
			opts.Wait = 30 * time.Second
		}
		leased, err := api.Lease(ctx, opts.LeaseOptions)
		if err != nil || len(leased) == 0 && !opts.follow {
			return err
		}
		opts.Wait = 0
		for _, d := range leased {
			s, err := c.deliver(ctx, api, d, opts.dir)
			if err == nil {
				err = done(s)
			}
			if err != nil {
				return err
			}
		}
	}
}

// deliver saves a leased message and acknowledges it.
func (c *cli) deliver(ctx context.Context, api *client.Client, d client.Delivery, dir string) (saved, error) {
	saving, stop := context.WithCancel(ctx)
	go keepLease(saving, api, d.Lease)
	files, err := c.save(saving, api, d.Message, dir)
	stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTerm)
	defer cancel()
	if err != nil {
		// Not a nack: a full disk is nothing against the message, and must not get it parked.
		_ = api.Extend(ctx, 100*time.Millisecond, d.Lease)
		return saved{}, fmt.Errorf("message %s stays in the inbox: %w", d.ID, err)
	}
	d.State = client.Delivered
	return saved{d.Message, files}, api.Ack(ctx, d.Lease)
}

func keepLease(ctx context.Context, api *client.Client, lease string) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(leaseTerm / 3):
			_ = api.Extend(ctx, leaseTerm, lease) // if it is lost, the ack says so
		}
	}
}

func (c *cli) save(ctx context.Context, api *client.Client, m client.Message, dir string) (files []string, err error) {
	base := filepath.Join(dir, filepath.Base(m.ID))
	for n, payload := range m.Payloads {
		name := fmt.Sprintf("%s-%d%s", base, n, folder.ExtensionOf(payload.ContentType))
		if err := c.savePayload(ctx, api, m, n, name); err != nil {
			return nil, err
		}
		files = append(files, name)
	}
	if m.Document != nil {
		name, err := saveDocument(ctx, api, m, base)
		if err != nil {
			return nil, err
		}
		files = append(files, name)
	}
	header, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return nil, err
	}
	return append(files, base+".json"), durable.WriteFrom(base+".json", 0o644, bytes.NewReader(append(header, '\n')))
}

func (c *cli) savePayload(ctx context.Context, api *client.Client, m client.Message, n int, name string) error {
	content, err := api.Payload(ctx, m.ID, n)
	if err != nil {
		return err
	}
	defer content.Close()
	return durable.Write(name, 0o644, func(w io.Writer) error {
		sum := sha256.New()
		if _, err := io.Copy(io.MultiWriter(w, sum), c.progress(filepath.Base(name), m.Payloads[n].Size, content)); err != nil {
			return err
		}
		if hex.EncodeToString(sum.Sum(nil)) != m.Payloads[n].SHA256 {
			return fmt.Errorf("payload %d does not have its SHA-256", n)
		}
		return nil
	})
}
