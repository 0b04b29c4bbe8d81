package reliability

import (
	"cmp"
	"math"
	"slices"
)

// MaxNumber is the highest message number in use. The one after it calls for a fault (WS-RM §3.7).
const MaxNumber = math.MaxInt64 - 1

// Range is a run of message numbers, both ends included.
type Range struct {
	Lower int64 `json:"lower"`
	Upper int64 `json:"upper"`
}

// Ranges is a set of message numbers, as runs that ascend and do not touch.
type Ranges []Range

// Union returns r with more runs, which may come in any order and overlap. It leaves r as it is.
func (r Ranges) Union(more ...Range) Ranges {
	all := slices.Concat(r, more)
	slices.SortFunc(all, func(a, b Range) int { return cmp.Compare(a.Lower, b.Lower) })
	merged := all[:0]
	for _, next := range all {
		if last := len(merged) - 1; last >= 0 && next.Lower-1 <= merged[last].Upper {
			merged[last].Upper = max(merged[last].Upper, next.Upper)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

// Has reports whether n is in the set.
func (r Ranges) Has(n int64) bool {
	i, _ := slices.BinarySearchFunc(r, n, func(run Range, n int64) int { return cmp.Compare(run.Upper, n) })
	return i < len(r) && r[i].Lower <= n
}

// Highest is the last number in the set, or 0.
func (r Ranges) Highest() int64 {
	if len(r) == 0 {
		return 0
	}
	return r[len(r)-1].Upper
}

// reach is how far the set goes on from n without a gap.
func (r Ranges) reach(n int64) int64 {
	for _, run := range r {
		if run.Lower-1 <= n {
			n = max(n, run.Upper)
		}
	}
	return n
}

// Gaps returns the numbers that are missing below the highest, or up to last if that is higher.
func (r Ranges) Gaps(last int64) (gaps Ranges) {
	var through int64
	for _, run := range r {
		if run.Lower-1 > through {
			gaps = append(gaps, Range{through + 1, run.Lower - 1})
		}
		through = run.Upper
	}
	if last > through {
		gaps = append(gaps, Range{through + 1, last})
	}
	return gaps
}
