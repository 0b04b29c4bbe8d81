package discovery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"example.com/msh/internal/identifier"
)

// Name is where DNS has a participant's record (eDelivery BDXL 1.6 §1.4, §1.5).
func Name(participant identifier.ID, zone string) string {
	sum := sha256.Sum256([]byte(strings.ToLower(participant.Value)))
	name := base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(sum[:])
	if participant.Scheme != "" {
		name += "." + participant.Scheme
	}
	return strings.ToLower(dns.Fqdn(name + "." + zone))
}

// locate finds the participant's SMP.
func (l *lookup) locate(ctx context.Context) error {
	const maxAliases = 8
	name := Name(l.Participant, l.opts.Zone)
	l.note("dns name", "%s", name)
	for range maxAliases {
		answer, err := l.ask(ctx, name)
		if err != nil {
			return failf(Unavailable, "DNS gives no answer for %s: %v", name, err)
		}
		alias, records := recordsOf(answer, name)
		if len(records) > 0 {
			return l.useRecord(records)
		}
		if alias == name || answer.Rcode == dns.RcodeNameError {
			return failf(NotRegistered, "%s is not registered: DNS has no SMP for it in the zone %s", l.Participant.Short(), l.opts.Zone)
		}
		name = alias
	}
	return failf(Unavailable, "DNS leads through more than %d aliases, to %s", maxAliases, name)
}

// recordsOf follows an answer's aliases, which include those that a DNAME makes, and returns the records for an SMP at their end.
func recordsOf(answer *dns.Msg, name string) (last string, records []*dns.NAPTR) {
	for _, rr := range answer.Answer {
		if alias, ok := rr.(*dns.CNAME); ok && strings.EqualFold(alias.Hdr.Name, name) {
			name = alias.Target
		}
	}
	for _, rr := range answer.Answer {
		if r, ok := rr.(*dns.NAPTR); ok && strings.EqualFold(r.Hdr.Name, name) && strings.EqualFold(r.Flags, "U") && strings.EqualFold(r.Service, "Meta:SMP") {
			records = append(records, r)
		}
	}
	return name, records
}

// useRecord takes the first record's URI. Its expression can only be !.*!URI! (RFC 4848 §2.2).
func (l *lookup) useRecord(records []*dns.NAPTR) error {
	r := slices.MinFunc(records, func(a, b *dns.NAPTR) int {
		return cmp.Or(cmp.Compare(a.Order, b.Order), cmp.Compare(a.Preference, b.Preference))
	})
	l.note("dns record", "NAPTR %d %d %q %q %q", r.Order, r.Preference, r.Flags, r.Service, r.Regexp)
	fields := strings.Split(r.Regexp, r.Regexp[:min(1, len(r.Regexp))])
	if len(fields) != 4 {
		return failf(Refused, "the NAPTR record of %s has the expression %q, not !.*!URL!", l.Participant.Short(), r.Regexp)
	}
	l.smp = strings.TrimRight(fields[2], "/")
	return nil
}

// ask returns a definite answer from the first server that has one.
func (c *Client) ask(ctx context.Context, name string) (*dns.Msg, error) {
	servers := c.opts.Servers
	if len(servers) == 0 {
		system, err := dns.ClientConfigFromFile("/etc/resolv.conf")
		if err != nil || len(system.Servers) == 0 {
			return nil, errors.New("/etc/resolv.conf names no server; set discovery.dns")
		}
		for _, host := range system.Servers {
			servers = append(servers, net.JoinHostPort(host, system.Port))
		}
	}
	var failures []string
	for _, server := range servers {
		answer, err := c.askServer(ctx, server, name)
		if err == nil {
			return answer, nil
		}
		failures = append(failures, fmt.Sprintf("%s: %v", server, err))
	}
	return nil, errors.New(strings.Join(failures, "; "))
}

func (c *Client) askServer(ctx context.Context, server, name string) (*dns.Msg, error) {
	question := new(dns.Msg).SetQuestion(name, dns.TypeNAPTR).SetEdns0(1232, false)
	answer, _, err := (&dns.Client{Timeout: c.opts.Timeout}).ExchangeContext(ctx, question, server)
	if answer != nil && answer.Truncated {
		answer, _, err = (&dns.Client{Net: "tcp", Timeout: c.opts.Timeout}).ExchangeContext(ctx, question, server)
	}
	switch {
	case err != nil:
		return nil, err
	case answer.Rcode != dns.RcodeSuccess && answer.Rcode != dns.RcodeNameError:
		return nil, errors.New(dns.RcodeToString[answer.Rcode])
	case answer.Rcode == dns.RcodeSuccess && len(answer.Answer) == 0 && !answer.Authoritative && !answer.RecursionAvailable:
		return nil, errors.New("it neither holds the zone nor resolves for us")
	}
	return answer, nil
}
