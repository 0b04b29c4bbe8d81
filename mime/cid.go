package mime

import (
	"fmt"
	"net/url"
	"strings"
)

// ContentIDFromURL returns the Content-ID, without angle brackets, that a cid: URL names (RFC 2392 §2).
// It reports false for any other reference and for a broken percent escape.
func ContentIDFromURL(href string) (string, bool) {
	scheme, rest, _ := strings.Cut(href, ":")
	if !strings.EqualFold(scheme, "cid") {
		return "", false
	}
	id, err := url.PathUnescape(rest)
	return id, err == nil && id != ""
}

// URL returns the cid: URL of a Content-ID. It escapes nothing in an id that is a [ValidContentID].
func URL(contentID string) string {
	out := []byte("cid:")
	for _, c := range []byte(contentID) {
		if plain(rune(c)) {
			out = append(out, c)
		} else {
			out = fmt.Appendf(out, "%%%02X", c)
		}
	}
	return string(out)
}

// ValidContentID reports whether id may be sent: 1 to 255 ASCII letters, digits and characters of "-._~@:!$*=".
// Such an id reads the same in a header and in a URL, whether or not the receiver decodes it.
// The plus sign is left out because Java's URLDecoder turns it into a space.
func ValidContentID(id string) bool {
	return id != "" && len(id) <= 255 && !strings.ContainsFunc(id, func(c rune) bool { return !plain(c) })
}

func plain(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.ContainsRune("-._~@:!$*=", c)
}

// unbracket tolerates missing brackets, as several vendors send them.
func unbracket(id string) string {
	return strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(id), "<"), ">"))
}
