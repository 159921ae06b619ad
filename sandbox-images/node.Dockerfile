# The stock `node` sandbox image. `reprove image build node` builds and pins it.
ARG BASE=debian:trixie-slim
FROM ${BASE}

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      nodejs npm git make ca-certificates netbase procps tzdata \
 && rm -rf /var/lib/apt/lists/*
