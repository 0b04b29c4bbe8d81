package mime

import (
	"fmt"
	"io"
)

// FormatError says that a message is not well-formed MIME. Its text is safe to show to the sender.
type FormatError struct{ reason string }

func (e *FormatError) Error() string { return "broken MIME: " + e.reason }

func broken(format string, args ...any) error {
	return &FormatError{reason: fmt.Sprintf(format, args...)}
}

// LimitError says that a message exceeds one of the [Options]. Its text names the limit.
type LimitError struct {
	counted string // such as "MIME parts"
	most    int
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the message exceeds the limit of %d %s", e.most, e.counted)
}

// GzipError says that compressed data is damaged, cut short or not gzip.
type GzipError struct{ reason string }

func (e *GzipError) Error() string { return "bad gzip data: " + e.reason }

// atEOF tells the regular end of a stream from a failure, which may wrap io.EOF.
func atEOF(err error) bool {
	return err == io.EOF //nolint:errorlint // see above
}
