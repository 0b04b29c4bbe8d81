.PHONY: build test lint interop bench

build:
	CGO_ENABLED=0 go build -trimpath -o bin/msh ./cmd/msh

# A test that lacks PostgreSQL, a tool or the corpus (MSH_CORPUS) skips and says so. With CI set, it fails.
test:
	@scripts/go-test ./...

lint:
	go build ./...
	go mod tidy -diff
	golangci-lint run
	shellcheck .ci/run scripts/*
	$(MAKE) -C test/interop lint

interop:
	$(MAKE) -C test/interop peers
	@scripts/go-test -count=1 -tags interop ./test/interop/...

# One row: make bench BENCH='-run TestReceiver'
bench:
	go test -count=1 -v -timeout 2h -tags bench ./test/bench $(BENCH)
