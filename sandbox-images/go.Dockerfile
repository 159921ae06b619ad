# The stock `go` sandbox image. `reprove image build go` builds and pins it.
ARG BASE=debian:trixie-slim
FROM ${BASE}

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      golang-go gcc libc6-dev git make ca-certificates netbase procps tzdata \
 && rm -rf /var/lib/apt/lists/*

# Go ships its standard library as source. Testing a package that imports all of it fills a build cache,
# which reprove's adapter links into each sandbox.
RUN mkdir /tmp/warm && cd /tmp/warm && go mod init warm \
 && { echo 'package warm'; go list std | grep -vE 'internal|vendor' | sed 's/.*/import _ "&"/'; } > warm_test.go \
 && GOCACHE=/opt/go-build-cache go test . \
 && chmod -R a+rX /opt/go-build-cache \
 && rm -rf /tmp/warm /root/.cache /root/.config
