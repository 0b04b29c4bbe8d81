package wire

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/msh/internal/soap"
	"example.com/msh/notify"
)

// IsDuration tells an xsd:duration from an xsd:dateTime.
func IsDuration(text string) bool { return strings.HasPrefix(strings.TrimPrefix(text, "-"), "P") }

// ParseExpiry reads an xsd:dateTime, or an xsd:duration from now. It never returns the zero time, which means never.
func ParseExpiry(text string, now time.Time) (time.Time, error) {
	if t, err := soap.ParseTime(text); err == nil && !t.IsZero() {
		return t, nil
	}
	t, err := soap.AddDuration(now, text)
	if errors.Is(err, soap.ErrNoDuration) {
		return t, fmt.Errorf("%w %.60q: write a time like 2030-01-02T15:04:05Z, or a duration like PT1H", notify.ErrExpiry, text)
	} else if err != nil {
		return t, fmt.Errorf("%w %.60q: it is %w", notify.ErrExpiry, text, err)
	}
	return t, nil
}
