package gateway

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	"example.com/msh/internal/pki"
	"example.com/msh/store"
)

// This file keeps what evidence will need once today's certificates and revocation answers are gone.

// ExhibitCertificate is the kind, and the subject, of every stored certificate.
const ExhibitCertificate = "certificate"

// keepCertificates stores those of the P-Modes in use: ours, the partners' and the anchors.
func (g *Gateway) keepCertificates(ctx context.Context, s *setup) error {
	if s.kept.Load() {
		return nil
	}
	seen := map[*x509.Certificate]bool{}
	var list []store.Exhibit
	for _, leg := range s.pmodes.Legs() {
		for _, c := range slices.Concat(leg.From.Certificates, leg.From.Trust, leg.To.Certificates, leg.To.Trust) {
			if !seen[c] {
				seen[c] = true
				list = append(list, store.Exhibit{Subject: ExhibitCertificate, Kind: ExhibitCertificate, From: c.NotBefore, Until: c.NotAfter, DER: c.Raw})
			}
		}
	}
	err := g.store.KeepExhibits(ctx, list...)
	s.kept.Store(err == nil)
	return err
}

func (g *Gateway) keepStatus(ctx context.Context, a pki.Answer) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err := g.store.KeepExhibits(ctx, store.Exhibit{Subject: a.Subject, Kind: a.Kind, From: a.From, Until: a.Until, DER: a.DER}); err != nil {
		g.log.Error("a revocation answer will be missing from evidence", "kind", a.Kind, "error", err)
	}
}
