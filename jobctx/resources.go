package jobctx

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Resources bound what one command's whole process tree may use at a time. Zero sets no bound.
type Resources struct {
	Memory    Size `json:"memory,omitzero"`
	Processes int  `json:"processes,omitzero"`
}

// Within returns the smaller of each pair of bounds.
func (r Resources) Within(other Resources) Resources {
	return Resources{smaller(r.Memory, other.Memory), smaller(r.Processes, other.Processes)}
}

func smaller[T Size | int](a, b T) T {
	return min(cmp.Or(a, b), cmp.Or(b, a))
}

// String writes the bounds as a file does, such as "{memory: 2G, processes: 200}". Without any it is empty.
func (r Resources) String() string {
	var bounds []string
	if r.Memory != 0 {
		bounds = append(bounds, "memory: "+r.Memory.String())
	}
	if r.Processes != 0 {
		bounds = append(bounds, "processes: "+strconv.Itoa(r.Processes))
	}
	if bounds == nil {
		return ""
	}
	return "{" + strings.Join(bounds, ", ") + "}"
}

func (r Resources) validate() error {
	if r.Memory < 0 || r.Processes < 0 {
		return fmt.Errorf("the resources %s are negative: leave one out to set no bound", r)
	}
	return nil
}

// A Size is a number of bytes that is written as text, such as "512M". Each unit is 1,024 times the one before.
type Size int64

const (
	sizeUnits = "KMGT"
	unitStep  = 1024
	maxSize   = 1 << 60
)

var sizeText = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([KMGT])I?)?B?$`)

// String returns the size in the largest unit that leaves it whole.
func (s Size) String() string {
	unit := ""
	for i := 0; i < len(sizeUnits) && s != 0 && s%unitStep == 0; i++ {
		s, unit = s/unitStep, sizeUnits[i:i+1]
	}
	return strconv.FormatInt(int64(s), 10) + unit
}

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	match := sizeText.FindStringSubmatch(strings.ToUpper(string(text)))
	if match == nil {
		return fmt.Errorf("%.40q is not a size: write a number and K, M, G or T, as in 512M or 2G", text)
	}
	bytes, _ := strconv.ParseFloat(match[1], 64) // too large a number gives infinity
	if unit := match[2]; unit != "" {
		bytes *= math.Pow(unitStep, float64(1+strings.Index(sizeUnits, unit)))
	}
	if bytes < 1 || bytes > maxSize {
		return fmt.Errorf("the size %.40q is out of range: write one such as 2G, or leave it out", text)
	}
	*s = Size(bytes)
	return nil
}
