// Package tests tries the built binary as a user would, on real servers: end to
// end, and under faults. The benchmarks are a module of their own, in bench.
package tests
