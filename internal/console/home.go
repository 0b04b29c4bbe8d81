package console

import (
	"fmt"
	"math"

	"example.com/msh/client"
)

type homePage struct {
	*client.Attention
	Chart chart
}

func home(v *visit) error {
	attention, err := v.api.Attention(v.ctx)
	if err != nil {
		return err
	}
	hours, err := v.api.Traffic(v.ctx)
	if err != nil {
		return err
	}
	return v.show("home", "Overview", homePage{attention, chartOf(hours)})
}

// chart is a stack of bars for each hour. Its measures are percentages, so that it fits any width.
type chart struct {
	Total   client.Hour
	Columns []column
	// Top is the count at the upper edge; 0 if there is no traffic.
	Top, Half int
}

type column struct {
	client.Hour
	X, Middle, Width string
	Label            string
	Bars             []bar
}

type bar struct{ Tone, Y, Height string }

func chartOf(hours []client.Hour) (c chart) {
	for _, h := range hours {
		c.Top = max(c.Top, h.Sent+h.Received+h.Pending+h.GivenUp)
		c.Total.Sent, c.Total.Received = c.Total.Sent+h.Sent, c.Total.Received+h.Received
		c.Total.Pending, c.Total.GivenUp = c.Total.Pending+h.Pending, c.Total.GivenUp+h.GivenUp
	}
	if c.Top == 0 {
		return c
	}
	step := 2 * max(int(math.Pow10(int(math.Log10(float64(c.Top))))/10), 1)
	c.Top = (c.Top + step - 1) / step * step
	c.Half = c.Top / 2
	percent := func(f float64) string { return fmt.Sprintf("%.2f%%", 100*f) }
	slot := 1 / float64(len(hours))
	for i, h := range hours {
		col := column{Hour: h, X: percent((float64(i) + 0.15) * slot), Middle: percent((float64(i) + 0.5) * slot), Width: percent(0.7 * slot)}
		if i%4 == 2 {
			col.Label = h.Start.Format("15:04")
		}
		y := 1.0
		for n, count := range []int{h.Sent, h.Received, h.Pending, h.GivenUp} {
			if count > 0 {
				height := max(float64(count)/float64(c.Top), 0.008) // one failure among thousands still shows
				y -= height
				col.Bars = append(col.Bars, bar{[]string{"good", "busy", "wait", "bad"}[n], percent(y), percent(height)})
			}
		}
		c.Columns = append(c.Columns, col)
	}
	return c
}
