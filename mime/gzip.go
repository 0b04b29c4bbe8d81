package mime

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// A compressor's tables take about a megabyte, which costs more to allocate than a small payload does to compress.
var (
	compressors = sync.Pool{New: func() any {
		return &compressor{gzip.NewWriter(nil), bufio.NewWriterSize(nil, bufferSize)}
	}}
	inputs        = sync.Pool{New: func() any { return new([bufferSize]byte) }}
	decompressors = sync.Pool{New: func() any { return &decompressor{in: bufio.NewReaderSize(nil, bufferSize)} }}
)

type compressor struct {
	gzip *gzip.Writer
	out  *bufio.Writer // the encoder writes a few hundred bytes at a time
}

type decompressor struct {
	gzip gzip.Reader
	in   *bufio.Reader
}

// Compress writes src to dst as one gzip member, even if src is empty.
func Compress(dst io.Writer, src io.Reader) (err error) {
	buf := inputs.Get().(*[bufferSize]byte)
	defer inputs.Put(buf)
	// A small payload holds no compressor while it is still on its way.
	var start int
	for start < len(buf) && err == nil {
		var read int
		read, err = src.Read(buf[start:])
		start += read
	}
	if err != nil && !atEOF(err) {
		return err
	}
	more := err == nil
	c := compressors.Get().(*compressor)
	defer compressors.Put(c)
	defer c.out.Reset(nil)
	c.out.Reset(dst)
	c.gzip.Reset(c.out)
	if _, err = c.gzip.Write(buf[:start]); err == nil && more {
		_, err = io.CopyBuffer(c.gzip, src, buf[:])
	}
	if err == nil {
		err = c.gzip.Close()
	}
	if err == nil {
		err = c.out.Flush()
	}
	return err
}

// Decompress returns a reader of what the gzip members in src hold. Bad data gives a [*GzipError], here or from Read;
// the checksum is tested last, so trust nothing before io.EOF. The caller limits how much it reads.
// Close does not close src.
func Decompress(src io.Reader) (io.ReadCloser, error) {
	d := decompressors.Get().(*decompressor)
	s := &source{r: src}
	d.in.Reset(s)
	r := &gunzipper{d, decoder{&d.gzip, s, badGzip}}
	if err := d.gzip.Reset(d.in); err != nil {
		_ = r.Close()
		if s.err != nil {
			return nil, s.err
		}
		return nil, badGzip(err)
	}
	return r, nil
}

func badGzip(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return &GzipError{reason: "it is cut short"}
	}
	return &GzipError{reason: err.Error()}
}

type gunzipper struct {
	pooled  *decompressor // nil once closed
	decoder decoder
}

func (g *gunzipper) Read(p []byte) (int, error) {
	if g.pooled == nil {
		return 0, fs.ErrClosed
	}
	return g.decoder.Read(p)
}

func (g *gunzipper) Close() error {
	if g.pooled != nil {
		g.pooled.in.Reset(nil)
		decompressors.Put(g.pooled)
		g.pooled = nil
	}
	return nil
}
