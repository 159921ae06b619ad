# The stock `java` sandbox image. `reprove image build java` builds and pins it.
ARG BASE=debian:trixie-slim
FROM ${BASE}

# The JDK's package fails to install without a folder for its manual pages.
RUN mkdir -p /usr/share/man/man1 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      default-jdk-headless maven git make ca-certificates netbase procps tzdata \
 && rm -rf /var/lib/apt/lists/*
