package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

var baseline = flag.String("baseline", "b089d33", "the commit whose cold build is the peer of HEAD's")

// build runs make demo with an empty build cache, on the baseline and on the last commit.
func (b *bench) build() {
	oldTime, oldSize := b.coldDemo(*baseline)
	newTime, newSize := b.coldDemo("HEAD")
	ratio("time, to the baseline", newTime.Seconds(), oldTime.Seconds())
	ratio("size, to the baseline", newSize, oldSize)
}

// coldDemo does not count the download of modules, which depends on the network.
func (b *bench) coldDemo(commit string) (took time.Duration, megabytes float64) {
	clone := b.folder()
	run := func(args ...string) {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = clone
		cmd.Env = append(os.Environ(), "GOCACHE="+clone+".cache", "REMIT_DATA="+clone+".data")
		if output, err := cmd.CombinedOutput(); err != nil {
			panic(fmt.Sprintf("%v: %v\n%s", args, err, output))
		}
	}
	run("git", "clone", get(filepath.Abs("../..")), ".")
	run("git", "checkout", commit)
	run("go", "mod", "download")
	began := time.Now()
	run("make", "demo")
	took = time.Since(began)
	megabytes = float64(get(os.Stat(filepath.Join(clone, "remit"))).Size()) / 1e6
	fmt.Printf("  %-52s %8s %6.1f MB\n", "cold make demo at "+commit, took.Round(time.Second), megabytes)
	return took, megabytes
}
