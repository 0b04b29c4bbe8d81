package gateway

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"example.com/msh/internal/ebms"
	"example.com/msh/internal/soap"
	"example.com/msh/internal/wsrm"
	"example.com/msh/internal/wssec"
	"example.com/msh/store"
)

// An envelope's tree takes many times its size, and is built before anyone is authenticated.
// So large ones wait on disk for their turn, and nobody waits for a sender during one.
const (
	largeEnvelope        = 256 << 10
	largeEnvelopesAtOnce = 2
)

// remainder is what has not been read of a message.
type remainder struct {
	io.Reader
	arrived bool // none of it is still with the sender
}

func (r *remainder) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.arrived = r.arrived || err != nil
	return n, err
}

// spoolLargeEnvelope keeps the start and the rest of an envelope, and returns both once it has its turn.
func (g *Gateway) spoolLargeEnvelope(ctx context.Context, in *incoming, start []byte, rest io.Reader) ([]byte, error) {
	in.large = in.spool.NewBlob()
	if _, err := io.Copy(in.large, io.MultiReader(bytes.NewReader(start), rest)); err != nil {
		return nil, err
	}
	if err := in.large.Close(); err != nil {
		return nil, err
	}
	return g.awaitTurn(ctx, in, in.large)
}

func (g *Gateway) awaitTurn(ctx context.Context, in *incoming, envelope *store.Blob) ([]byte, error) {
	select {
	case g.largeEnvelopes <- struct{}{}:
		in.release = func() { <-g.largeEnvelopes }
	case <-ctx.Done():
		return nil, connectionError{context.Cause(ctx)}
	}
	raw := make([]byte, envelope.Size())
	_, err := io.ReadFull(envelope.Reader(), raw)
	return raw, err
}

// awaitAttachments lets an authenticated message with a large envelope give up its turn, and its tree, until the rest
// of it has come.
func (g *Gateway) awaitAttachments(ctx context.Context, in *incoming) error {
	if in.large == nil || in.rest.arrived {
		return nil
	}
	in.dropTree()

	room := partBudget(in.leg.MaxSize)
	room.left = max(room.left, room.left+room.left/2+int64(g.config.Limits.Parts)*1024) // for base64 and part headers
	spooled, err := in.spoolAll(room.reader(in.rest.Reader))
	if err != nil {
		return err
	}
	in.rest.Reader = spooled
	if in.raw, err = g.awaitTurn(ctx, in, in.large); err != nil {
		return err
	}
	return g.rebuildTree(in)
}

// dropTree ends the turn. It keeps what an Error needs, and no element, since each leads to all the others.
func (in *incoming) dropTree() {
	user := *in.user()
	user.Element = nil
	in.header = &ebms.Messaging{UserMessages: []*ebms.UserMessage{&user}}
	in.raw, in.security, in.env = nil, nil, soap.NewEnvelope(in.version())
	if in.rm != nil {
		in.rm.Blocks = nil
	}
	in.release()
	in.release = func() {}
}

// rebuildTree leaves out the checks on the signer and the time, which these very bytes have passed.
// The digests are checked later, on the new tree.
func (g *Gateway) rebuildTree(in *incoming) error {
	if err := g.parseEnvelope(in); err != nil {
		return err
	}
	mpc := in.user().MPC // a puller has filled it in
	var errs [3]error
	in.header, errs[0] = ebms.Read(in.env)
	in.rm, errs[1] = wsrm.Read(in.env)
	in.security, errs[2] = wssec.Read(in.env)
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	in.user().MPC = mpc
	if err := in.security.Enforce(policyOf(&in.leg.Terms)); err != nil || in.signer == nil {
		return err
	}
	return in.security.VerifySignedInfo(in.signer[0])
}
