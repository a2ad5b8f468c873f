ARG RUST_IMAGE=rust:1.95-slim-bookworm
ARG DEBIAN_IMAGE=debian:bookworm-slim

# The workspace without its code. It changes only when a manifest does, so the dependencies below stay cached.
FROM ${RUST_IMAGE} AS skeleton
COPY . /source
WORKDIR /source
RUN mkdir /skeleton \
 && find . -name 'Cargo.*' -exec cp --parents {} /skeleton \; \
 && for root in $(find . -name lib.rs -o -name main.rs); do \
        mkdir -p "/skeleton/${root%/*}" && echo '#![allow(warnings)] fn main() {}' >"/skeleton/$root"; \
    done

FROM ${RUST_IMAGE} AS build
ENV PACKAGES="--package blindprop --package blindprop-cloud --package blindprop-trust-agent"
WORKDIR /source
COPY --from=skeleton /skeleton .
RUN cargo build --release --locked $PACKAGES
COPY . .
# Copied files keep their dates, which cargo would take for unchanged.
RUN touch */src/*.rs \
 && cargo build --release --locked $PACKAGES \
 && cd target/release \
 && install --strip -D --target-directory /programs blindprop blindprop-cloud blindprop-trust-agent

FROM ${DEBIAN_IMAGE} AS final
# curl is for health checks, and openssl for the demo's certificates. 999 is also the user of Postgres's image.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates curl openssl \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 999 blindprop \
 && useradd --uid 999 --gid 999 --home-dir /state blindprop \
 && install -d -o 999 -g 999 -m 700 /state /secrets /authority /noticeboard /worker-key \
        /issued/postgres /issued/nats /issued/trust-agent /issued/cloud /issued/worker
COPY --from=build /programs /usr/local/bin
COPY --chown=999:999 docker/roles /usr/local/share/blindprop
USER 999:999
WORKDIR /state
CMD ["blindprop", "--help"]
