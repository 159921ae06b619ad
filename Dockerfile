# The daemon. docs/daemon.md says how to run it.
ARG BUILDER=rust:1.95-bookworm
ARG BASE=debian:bookworm-slim

FROM ${BUILDER} AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM ${BASE}
COPY --from=build /source/target/release/reprove /usr/local/bin/reprove
RUN install --directory --owner=10001 --group=10001 --mode=700 /var/lib/reprove \
 && install --directory --owner=10001 --group=10001 --mode=755 /run/reprove
ENV REPROVE_STATE_DIR=/var/lib/reprove REPROVE_SOCKET=/run/reprove/reprove.sock
USER 10001:10001
ENTRYPOINT ["reprove"]
CMD ["serve"]
