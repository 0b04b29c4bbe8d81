package main

import (
	"errors"
	"strings"
	"time"
)

// moment is a flag that takes a time, or a duration from now.
type moment struct {
	at   *time.Time
	sign time.Duration // 1 counts a duration forward, and -1 back
}

func (m moment) Type() string { return "time" }

func (m moment) String() string { return clock(*m.at) }

func (m moment) Set(text string) error {
	if d, err := time.ParseDuration(text); err == nil || strings.EqualFold(text, "now") {
		*m.at = time.Now().Add(m.sign * d)
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
			*m.at = t
			return nil
		}
	}
	return errors.New("want now, a duration such as 48h, or a time such as 2027-01-15 or 2027-01-15T06:00Z (UTC unless it says otherwise)")
}

// clock prints a time, or nothing for none.
func clock(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
