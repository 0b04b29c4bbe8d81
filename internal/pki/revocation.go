package pki

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	fetchTimeout = 10 * time.Second
	maxSources   = 3 // of each kind, for one certificate
	clockSkew    = 5 * time.Minute
	// An answer without nextUpdate may be this old, and is then kept for this long.
	undatedMaxAge = 24 * time.Hour
	undatedTTL    = 5 * time.Minute
)

// status is a source's verified word on one certificate.
type status struct {
	revoked bool
	at      time.Time
	source  string
}

// statusKey holds the issuer because an answer counts only under the key that it was verified with.
type statusKey struct {
	url, issuer string
	serial      string // empty for a CRL
}

func newStatusKey(url string, issuer *x509.Certificate, serial string) statusKey {
	return statusKey{url, string(issuer.RawSubject) + string(issuer.RawSubjectPublicKeyInfo), serial}
}

func publishes(cert *x509.Certificate) bool {
	return len(cert.OCSPServer)+len(cert.CRLDistributionPoints) > 0
}

// checkRevocation checks a verified path from the top, so that no URL that a revoked CA vouched for is fetched.
func (v *Verifier) checkRevocation(ctx context.Context, path []*x509.Certificate, required bool) error {
	var unknown error
	for i := len(path) - 2; i >= 0; i-- {
		cert := path[i]
		if !required && !publishes(cert) {
			continue
		}
		s, err := v.status(ctx, cert, path[i+1])
		if err != nil {
			unknown = &StatusUnknownError{cert, err}
		} else if s.revoked {
			return &RevokedError{cert, s.at, s.source}
		}
	}
	return unknown
}

// status takes what is cached, else asks the OCSP responders, else fetches the CRLs.
func (v *Verifier) status(ctx context.Context, cert, issuer *x509.Certificate) (status, error) {
	responders, lists := httpOnly(cert.OCSPServer), httpOnly(cert.CRLDistributionPoints)
	if len(responders)+len(lists) == 0 {
		return status{}, errors.New("it names no CRL or OCSP responder with an http or https URL")
	}
	if s, ok := v.cachedStatus(cert, issuer, responders, lists); ok {
		return s, nil
	}
	var failures sourceErrors
	for i, source := range slices.Concat(responders, lists) {
		if err := ctx.Err(); err != nil {
			return status{}, append(failures, err)
		}
		kind, ask := "OCSP", v.askOCSP
		if i >= len(responders) {
			kind, ask = "CRL", v.askCRL
		}
		s, err := ask(ctx, source, cert, issuer)
		if err == nil {
			return s, nil
		}
		failures = append(failures, fmt.Errorf("%s at %.200q: %w", kind, source, err))
	}
	return status{}, failures
}

// cachedStatus lets a revocation outweigh a good answer from another source.
func (v *Verifier) cachedStatus(cert, issuer *x509.Certificate, responders, lists []string) (status, bool) {
	var found bool
	for _, source := range responders {
		if s, ok := v.statuses.Peek(newStatusKey(source, issuer, serialKey(cert.SerialNumber))); ok {
			if found = true; s.revoked {
				return s, true
			}
		}
	}
	for _, source := range lists {
		if list, ok := v.crls.Peek(newStatusKey(source, issuer, "")); ok {
			s, err := list.status(cert)
			if found = found || err == nil; s.revoked {
				return s, true
			}
		}
	}
	return status{}, found
}

// sourceErrors is errors.Join on one line.
type sourceErrors []error

func (e sourceErrors) Error() string {
	return strings.ReplaceAll(errors.Join(e...).Error(), "\n", "; ")
}

func (e sourceErrors) Unwrap() []error { return e }

func httpOnly(sources []string) []string {
	var out []string
	for _, source := range sources {
		scheme, _, _ := strings.Cut(source, "://")
		if (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https")) && len(out) < maxSources {
			out = append(out, source)
		}
	}
	return out
}

// freshUntil returns how long an answer with these dates may be used.
func freshUntil(thisUpdate, nextUpdate, now time.Time) (time.Time, error) {
	switch expiry := cmp.Or(nextUpdate, thisUpdate.Add(undatedMaxAge)); {
	case thisUpdate.After(now.Add(clockSkew)):
		return time.Time{}, fmt.Errorf("the answer is dated %s, in the future; check the clock", stamp(thisUpdate))
	case !now.Before(expiry):
		return time.Time{}, fmt.Errorf("the answer is out of date since %s", stamp(expiry))
	}
	return cmp.Or(nextUpdate, now.Add(undatedTTL)), nil
}

// sameHostOnly keeps requests on the host that the CA vouched for: a redirect is signed by nobody.
func sameHostOnly(req *http.Request, via []*http.Request) error {
	if len(via) > 3 || !strings.EqualFold(req.URL.Hostname(), via[0].URL.Hostname()) {
		return errors.New("it redirects to another host, or too often")
	}
	return nil
}

// fetch GETs source or, given an OCSP request, POSTs that.
func (v *Verifier) fetch(ctx context.Context, source string, ocspRequest []byte, limit int64) ([]byte, error) {
	// One responder serves many certificates; each need not wait to find it unreachable.
	if outage := v.outages.Failure(source); outage != nil {
		return nil, outage
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, source, bytes.NewReader(ocspRequest))
	if err != nil {
		return nil, err
	}
	if ocspRequest != nil {
		req.Method = http.MethodPost
		req.Header.Set("Content-Type", "application/ocsp-request")
	}
	req.Close = true // the next request is hours away
	resp, err := v.client.Do(req)
	if err != nil {
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err
		}
		v.outages.Put(source, struct{}{}, v.now().Add(failureTTL), err)
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP status %d", resp.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if int64(len(body)) > limit {
		return nil, fmt.Errorf("the answer exceeds the limit of %d MiB", limit>>20)
	}
	return body, err
}
