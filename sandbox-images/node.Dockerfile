# The stock `node` sandbox image. `reprove image build node` builds and pins it.
ARG BASE=debian:trixie-slim
FROM ${BASE}

# An addon that would download a ready build compiles itself when it has no network.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      nodejs npm git make g++ libnode-dev ca-certificates netbase procps tzdata \
 && rm -rf /var/lib/apt/lists/*
