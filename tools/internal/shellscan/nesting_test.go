package shellscan

import (
	"errors"
	"runtime"
	"strings"
	"testing"
)

// A nest is text that holds levels of one construct: before, the openings, the core, the closings, after.
type nest struct{ before, opening, core, closing, after string }

func (n nest) text(levels int) string {
	return n.before + strings.Repeat(n.opening, levels) + n.core + strings.Repeat(n.closing, levels) + n.after
}

var nests = []nest{
	{"", "( ", "a", ")", ""},
	{"", "{ ", "a", ";}", ""},
	{"", "$(", "a", ")", ""},
	{"", `"$(`, "a", `)"`, ""},
	{"", "a <(", "a", ")", ""},
	{"a ", "${a:-", "a", "}", ""},
	{"a ", "${a[", "1", "]}", ""},
	{"a ", "$((", "1", "))", ""},
	{"a ", "$[", "1", "]", ""},
	{"((", "(", "1", ")", "))"},
	{"((", "!", "1", "", "))"},
	{"((", "a[", "1", "]", "))"},
	{"[[ ", "( ", "a", " )", " ]]"},
	{"[[ ", "! ", "a", "", " ]]"},
	{"", "if a;then ", "a", ";fi", ""},
	{"", "while a;do ", "a", ";done", ""},
	{"", "for a do ", "a", ";done", ""},
	{"", "case a in a) ", "a", ";;esac", ""},
	{"", "f(){ ", "a", ";}", ""},
	{"", "time ", "a", "", ""},
	{"", "a=($(", "a", "))", ""},
}

var chains = []nest{
	{"", "a|", "a", "", ""},
	{"", "a&&", "a", "", ""},
	{"", "f()", "{ a;}", "", ""},
	{"((", "1+", "1", "", "))"},
	{"((", "a=", "1", "", "))"},
	{"((", "1?1:", "1", "", "))"},
	{"((", "2**", "1", "", "))"},
	{"[[ ", "a&&", "a", "", " ]]"},
	{"if a;then a;", "elif a;then a;", "", "", "fi"},
}

// scanCost returns the heap and stack that a scan took, and its error.
func scanCost(text string) (cost int64, err error) {
	var before, after runtime.MemStats
	done := make(chan struct{})
	runtime.ReadMemStats(&before)
	go func() { // on a stack of its own
		defer close(done)
		_, err = Scan(text, nil)
		runtime.ReadMemStats(&after)
	}()
	<-done
	return int64(after.TotalAlloc-before.TotalAlloc) + max(0, int64(after.StackInuse)-int64(before.StackInuse)), err
}

func TestDeepTextIsRefusedInLittleMemory(t *testing.T) {
	const mostMemory = 32 << 20
	texts := []string{strings.Repeat("(", 100_000)}
	for _, n := range append(chains, nests...) {
		texts = append(texts, n.text(100_000/len(n.opening+n.closing)))
	}
	for _, text := range texts {
		cost, err := scanCost(text)
		if !errors.Is(err, errTooDeep) || cost > mostMemory {
			t.Errorf("%.20q took %d MiB and gave %v", text, cost>>20, err)
		}
	}
}

func TestTextWithinTheLimitsIsScanned(t *testing.T) {
	for _, n := range nests {
		if _, err := Scan(n.text(maxNesting), nil); err != nil {
			t.Errorf("%q: %v", n.text(2), err)
		}
		if _, err := Scan(n.text(maxNesting+2), nil); !errors.Is(err, errTooDeep) {
			t.Errorf("%q past the limit: %v", n.text(2), err)
		}
	}
	for _, n := range chains {
		if _, err := Scan(n.text(500), nil); err != nil {
			t.Errorf("%q: %v", n.text(2), err)
		}
	}
	if _, err := Scan("echo '"+strings.Repeat("(", 100_000)+"'", nil); err != nil {
		t.Errorf("quoted brackets: %v", err)
	}
}

func TestAParseErrorQuotesLittle(t *testing.T) {
	_, err := Scan("cat <<"+strings.Repeat("a", 100_000), nil)
	if err == nil || len(err.Error()) > 2*maxMessage {
		t.Errorf("got %.500v", err)
	}
}
