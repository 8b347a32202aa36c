package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Price is what a model charges, in dollars for a million tokens.
type Price struct {
	Input, Output float64
	// Cached is for input that is read from a cache. Nil means the price of Input.
	Cached *float64
}

var dollars = form[float64]{schema: typed("number", "string"), read: parsed(func(_ value, s string) (float64, error) {
	amount, err := strconv.ParseFloat(strings.TrimPrefix(s, "$"), 64)
	if err != nil || math.IsNaN(amount) || math.IsInf(amount, 0) || amount < 0 {
		return 0, fmt.Errorf("%.40q is not an amount of dollars, such as 2.50", s)
	}
	return amount, nil
}).read}

var costLimit = then(dollars, func(v value, amount float64) float64 {
	if amount == 0 {
		v.fail("a cost of 0 allows no request: give more, or remove it for no limit")
	}
	return amount
})

var priceForm = object(func(p *Price) []field {
	return []field{
		key("input", "Dollars for a million tokens of input.", dollars, &p.Input).needed(),
		key("output", "Dollars for a million tokens of output.", dollars, &p.Output).needed(),
		key("cached", "Dollars for a million tokens read from a cache. The default is the price of input.",
			pointer(dollars), &p.Cached),
	}
})
