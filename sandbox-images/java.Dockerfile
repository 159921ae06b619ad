# The stock `java` sandbox image. `reprove image build java` builds and pins it.
ARG BASE=debian:trixie-slim
FROM ${BASE}

# The JDK's package fails to install without a folder for its manual pages.
RUN mkdir -p /usr/share/man/man1 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      default-jdk-headless maven git make ca-certificates netbase procps tzdata \
 && rm -rf /var/lib/apt/lists/*

# Where a pom names no version, Debian's Maven takes older plugins than Apache's. Its Surefire would find no JUnit 5 test.
RUN cd /tmp && core=$(realpath /usr/share/maven/lib/maven-core-3.x.jar) && jar xf "$core" META-INF/plexus \
 && sed -i 's/\(maven-surefire-plugin:\)[0-9.]*/\13.2.5/; s/\(maven-jar-plugin:\)[0-9.]*/\13.4.1/' META-INF/plexus/*.xml \
 && jar uf "$core" META-INF/plexus && chmod a+r "$core" && rm -r META-INF
