package wire

import (
	"testing"
	"time"
)

func TestParseExpiry(t *testing.T) {
	now := time.Date(2024, 1, 31, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"PT00H01M00S": "2024-01-31T12:01:00Z", "PT0.25S": "2024-01-31T12:00:00.25Z", "PT86400S": "2024-02-01T12:00:00Z",
		"P1M": "2024-02-29T12:00:00Z", "P1Y2M3DT10H30M": "2025-04-03T22:30:00Z", "P400Y": "2424-01-31T12:00:00Z", "P146097D": "2424-01-31T12:00:00Z",
		"2030-06-26T21:07:00.000-08:00": "2030-06-27T05:07:00Z", "2030-01-01T00:00:00": "2030-01-01T00:00:00Z",
		"": "", "P": "", "PT": "", "P1DT": "", "P1S": "", "-P1D": "", "1h": "", "P1.5D": "", "PT99999999999999999999H": "", "0001-01-01T00:00:00Z": "",
	} {
		got, err := ParseExpiry(text, now)
		if (err != nil) != (want == "") || err == nil && got.Format(time.RFC3339Nano) != want {
			t.Errorf("%q: got %v, %v; want %q", text, got, err, want)
		}
	}
}
