package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// progress draws a bar on stderr while r is read, if that is a terminal and there is enough to wait for.
func (c *cli) progress(label string, size int64, r io.Reader) io.Reader {
	const worthABar = 16 << 20
	if size < worthABar || c.json || !isTerminal(c.stderr) {
		return r
	}
	return &bar{r: r, out: c.stderr, label: safe(label), size: size}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

type bar struct {
	r          io.Reader
	out        io.Writer
	label      string
	size, done int64
	drawn      time.Time
}

func (b *bar) Read(p []byte) (int, error) {
	const width, clearLine = 24, "\r\x1b[K"
	n, err := b.r.Read(p)
	b.done += int64(n)
	if err != nil {
		fmt.Fprint(b.out, clearLine)
	} else if time.Since(b.drawn) > 100*time.Millisecond {
		b.drawn = time.Now()
		filled := int(min(b.done, b.size) * width / b.size)
		fmt.Fprintf(b.out, "%s%.30s [%-*s] %s of %s", clearLine, b.label, width, strings.Repeat("=", filled), byteSize(b.done), byteSize(b.size))
	}
	return n, err
}

func byteSize(n int64) string { return humanize.IBytes(uint64(n)) }
