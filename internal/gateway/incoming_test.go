package gateway

import (
	"net/http"
	"strings"
	"testing"

	"example.com/msh/signals"
)

func TestHTTPCompressionDoesNotLetAStrangerFillTheSpool(t *testing.T) {
	t.Parallel()
	acme, globex := newNode(t, "acme"), newNode(t, "globex")
	globex.settings = "limits: {envelope_size: 1MiB}"
	connect(invoices, acme, globex)
	header := http.Header{"Content-Encoding": {"gzip"}, "Content-Type": {`multipart/related; boundary=b; start="<root>"`}}
	body := gzipped("--b\r\nContent-ID: <early>\r\n\r\n" + strings.Repeat("0", 2<<20) + "\r\n--b--\r\n")
	wantError(t, globex.post(&packet{header: header, body: body}), signals.MimeInconsistency, "before the envelope", "1048576")
}
