package httpsink

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// allowList holds where subscriptions may send.
type allowList struct {
	hosts    []string // trusted whatever they resolve to; "*.example.com" is kept as ".example.com"
	networks []netip.Prefix
}

var hostPattern = regexp.MustCompile(`^(\*\.)?([a-z0-9_-]+\.)*[a-z0-9_-]*[a-z][a-z0-9_-]*$`)

func parseAllowList(entries []string) (l allowList, err error) {
	for _, entry := range entries {
		if network, err := netip.ParsePrefix(entry); err == nil {
			l.networks = append(l.networks, network)
		} else if addr, err := netip.ParseAddr(entry); err == nil {
			l.networks = append(l.networks, netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()))
		} else if host := hostName(entry); hostPattern.MatchString(host) {
			l.hosts = append(l.hosts, strings.TrimPrefix(host, "*"))
		} else {
			return l, fmt.Errorf("%q is no host or network: write it like erp.example.com, *.example.com, 10.1.2.3 or 10.0.0.0/8, without scheme or port", entry)
		}
	}
	return l, nil
}

func hostName(s string) string { return strings.TrimSuffix(strings.ToLower(s), ".") }

// hasName takes only names: the zone of an IPv6 address can end like any of them.
func (l allowList) hasName(host string) bool {
	host = hostName(host)
	return !strings.ContainsAny(host, ":%") &&
		slices.ContainsFunc(l.hosts, func(h string) bool { return h == host || h[0] == '.' && strings.HasSuffix(host, h) })
}

func (l allowList) hasAddress(addr netip.Addr) bool {
	return slices.ContainsFunc(l.networks, func(n netip.Prefix) bool { return n.Contains(addr.Unmap()) })
}

func notAllowed(host string) error {
	return fmt.Errorf("the host %.100q is outside broker.allow_sinks; the gateway's operator can add it in msh.yaml", host)
}

// check gives one answer for a name that does not resolve and one that resolves elsewhere, so it tells nothing of our DNS.
func (l allowList) check(ctx context.Context, host string) error {
	if l.hasName(host) {
		return nil
	} else if len(l.networks) == 0 {
		return notAllowed(host)
	}
	if addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host); !slices.ContainsFunc(addrs, l.hasAddress) {
		return notAllowed(host)
	}
	return nil
}

// dial checks the very address that is about to be connected, since a name may resolve differently each time.
func (l allowList) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	var dialer net.Dialer
	if !l.hasName(host) {
		dialer.Control = func(_, resolved string, _ syscall.RawConn) error {
			if to, err := netip.ParseAddrPort(resolved); err != nil || !l.hasAddress(to.Addr()) {
				return notAllowed(host)
			}
			return nil
		}
	}
	return dialer.DialContext(ctx, network, address)
}
