package wire

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"example.com/msh/internal/soap"
	"example.com/msh/notify"
)

var duration = regexp.MustCompile(`^(-?)P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?$`)

// IsDuration tells an xsd:duration from an xsd:dateTime.
func IsDuration(text string) bool { return strings.HasPrefix(strings.TrimPrefix(text, "-"), "P") }

// ParseExpiry reads an xsd:dateTime, or an xsd:duration from now. It never returns the zero time, which means never.
func ParseExpiry(text string, now time.Time) (time.Time, error) {
	if t, err := soap.ParseTime(text); err == nil && !t.IsZero() {
		return t, nil
	}
	parts := duration.FindStringSubmatch(text)
	if parts == nil || strings.HasSuffix(text, "P") || strings.HasSuffix(text, "T") {
		return time.Time{}, fmt.Errorf("%w %.60q: write a time like 2030-01-02T15:04:05Z, or a duration like PT1H", notify.ErrExpiry, text)
	}
	var n [6]float64
	for i := range n {
		n[i], _ = strconv.ParseFloat(parts[i+2], 64) // zero if absent, infinite if too large
	}
	months, seconds := n[0]*12+n[1], n[2]*86400+n[3]*3600+n[4]*60+n[5]
	if parts[1] != "" || months > 12e4 || seconds > 4e11 {
		return time.Time{}, fmt.Errorf("%w %.60q: it is not between now and the year 9999", notify.ErrExpiry, text)
	}
	// A month after 31 January is the end of February (XML Schema part 2, appendix E).
	t := now.UTC().AddDate(0, int(months), 0)
	if t.Day() != now.UTC().Day() {
		t = t.AddDate(0, 0, -t.Day())
	}
	whole, fraction := math.Modf(seconds)
	return time.Unix(t.Unix()+int64(whole), int64(t.Nanosecond())+int64(math.Round(fraction*1e9))).UTC(), nil
}
