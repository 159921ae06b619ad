# The stock `rust` sandbox image. `reprove image build rust` builds and pins it.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

# Debian keeps the -web packages current for its browsers, while plain `rustc` stays as it was released.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      rustc-web cargo-web gcc libc6-dev git make ca-certificates netbase procps tzdata \
 && rm -rf /var/lib/apt/lists/*
