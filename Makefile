VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
DIST := remit-$(VERSION)-$(shell go env GOOS)-$(shell go env GOARCH)

.PHONY: build demo test lint faults fuzz bench dist

# Debugging data is a third of the binary, and slows the compiling of SQLite. Stack traces and profiles do not need it.
export CGO_CFLAGS ?= -O2
build:
	go build -ldflags '-s -w' -o remit ./cmd/remit

# The first example is refused on purpose, which is exit status 3.
demo: build
	./remit run examples/refused-push.yaml; test $$? = 3
	./remit run examples/repo-report.yaml

# Most end-to-end tests wait rather than compute, so more run at once than there are cores.
test:
	go test -timeout 60m -p 2 -parallel 4 $(TESTFLAGS) ./...
	cd tests/wire && go test $(TESTFLAGS) ./...

lint:
	go build ./...
	go vet ./...
	GOOS=darwin go vet ./...
	golangci-lint run ./...
	cd tests/bench && go vet ./... && golangci-lint run ./...
	cd tests/wire && go vet ./... && golangci-lint run ./...

JOBS ?= 10000
FAULTS ?= 200
SEED ?= 1
# The percentage of jobs whose steps are commands. The rest make requests, which cost far less.
SHELL_SHARE ?= 60
SLOTS ?= 32
# DB names some of: sqlite,postgres,pgbouncer,embedded. Two run side by side.
faults:
	go test ./tests -count 1 -timeout 0 -parallel 2 -v -run '^TestFaults$$' -faults.jobs $(JOBS) -faults.count $(FAULTS) -faults.shell $(SHELL_SHARE) -faults.slots $(SLOTS) -faults.seed $(SEED) -faults.db '$(DB)'

# Each fuzzer whose name matches FUZZ runs for FUZZTIME. What it finds is kept in its package's testdata/fuzz.
FUZZ ?=
FUZZTIME ?= 30s
fuzz:
	@git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | sed 's|/[^/]*:func | |' | grep -e ' .*$(FUZZ)' | while read -r dir name; do \
		echo "$$name in $$dir"; \
		go test ./$$dir -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s || exit; \
	done

# ONLY names some of: defaults commands sqlite postgres latency sandbox recovery idle history children pages build.
bench: build
	go test ./tools/builtin -run '^$$' -bench Decision
	go test ./tools/internal/sandbox -run '^$$' -bench Overhead
	go test ./tools/internal/sandbox -run '^$$' -bench Transfer -benchtime 1x
	cd tests/bench && go run . $(ONLY)

dist:
	rm -rf dist/$(DIST)
	mkdir -p dist/$(DIST)
	go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o dist/$(DIST)/remit ./cmd/remit
	cp -R README.md LICENSE docs packaging/remit.service dist/$(DIST)
	mkdir dist/$(DIST)/examples
	cp $(filter-out examples/repo-report.yaml examples/refused-push.yaml,$(wildcard examples/*.yaml)) dist/$(DIST)/examples
	tar -C dist -czf dist/$(DIST).tar.gz $(DIST)
	rm -rf dist/$(DIST)
	@echo wrote dist/$(DIST).tar.gz
