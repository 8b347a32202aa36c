// Bench measures Remit beside bare asynq and River, in turn, on the same no-op
// work and the same servers, and prints the ratios. Remit's side is its full path.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit-run/remit/internal/testkit"
)

var (
	jobs    = flag.Int("jobs", 20000, "jobs in each round of throughput")
	rounds  = flag.Int("rounds", 5, "rounds of each measure; the median counts")
	stored  = flag.Int("stored", 1000000, "finished jobs for the history measure")
	binary  = flag.String("remit", "../../remit", "the built binary")
	only    = flag.String("side", "", "race only the sides whose name has this text, to profile them")
	profile = flag.String("cpuprofile", "", "write a CPU profile of the whole run to this file")
)

// A bench has the servers that all sides share.
type bench struct {
	ctx      context.Context
	dir      string
	redis    *testkit.Server
	postgres *testkit.Cluster
}

var measures = []struct {
	name string
	run  func(*bench)
}{
	{"defaults", (*bench).defaults},
	{"commands", (*bench).commands},
	{"sqlite", (*bench).sqlite},
	{"postgres", (*bench).onPostgres},
	{"latency", (*bench).latency},
	{"sandbox", (*bench).sandbox},
	{"recovery", (*bench).recovery},
	{"idle", (*bench).idle},
	{"history", (*bench).history},
	{"children", (*bench).children},
	{"pages", (*bench).pages},
	{"build", (*bench).build},
}

func main() {
	flag.Parse()
	b := &bench{ctx: context.Background(), dir: get(os.MkdirTemp("", "remit-bench-"))}
	defer func() { must(os.RemoveAll(b.dir)) }()
	b.redis = get(testkit.StartRedis())
	defer b.redis.Stop()
	b.postgres = get(testkit.StartPostgres(postgresSettings()...))
	defer b.postgres.Remove()
	*binary = get(filepath.Abs(*binary))
	if *profile != "" {
		must(pprof.StartCPUProfile(get(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	for _, m := range measures {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), m.name) {
			fmt.Printf("\n%s\n", m.name)
			m.run(b)
		}
	}
	if *statements {
		b.printStatements()
	}
}

// must panics, so that the deferred calls still stop the servers.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

func (b *bench) folder() string { return get(os.MkdirTemp(b.dir, "")) }

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// A side is one contender. It returns how long it took over the jobs.
type side struct {
	name string
	run  func() time.Duration
}

// race runs the sides in turn, each on count jobs, round after round, and prints and returns their jobs a second.
func (b *bench) race(count int, sides ...side) []float64 {
	took := make([][]time.Duration, len(sides))
	for range *rounds {
		for i, s := range sides {
			if !strings.Contains(s.name, *only) {
				took[i] = append(took[i], 0)
				continue
			}
			must(b.redis.Wipe())
			runtime.GC()
			took[i] = append(took[i], s.run())
		}
	}
	rates := make([]float64, len(sides))
	for i, s := range sides {
		rates[i] = float64(count) / median(took[i]).Seconds()
		fmt.Printf("  %-52s %8.0f jobs/s\n", s.name, rates[i])
	}
	return rates
}

func ratio(what string, a, b float64) { fmt.Printf("  %-52s %8.2fx\n", what, a/b) }

func span(what string, d time.Duration) {
	fmt.Printf("  %-52s %8s\n", what, d.Round(10*time.Microsecond))
}

const submitters = 256

// submitAll calls submit once for each job, from many goroutines.
func submitAll(submit func(i int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range submitters {
		group.Go(func() {
			for i := int(next.Add(1)); i <= *jobs; i = int(next.Add(1)) {
				submit(i - 1)
			}
		})
	}
	group.Wait()
}

func await(holds func() bool) {
	for deadline := time.Now().Add(10 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic("gave up waiting")
		}
	}
}
