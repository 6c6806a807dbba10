# From the repository's root: docker build -f examples/deploy/Dockerfile -t toolscout .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /usr/local

# The image has no Node or Python. For stdio servers that need them, build on top of it.
FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --create-home --home-dir /data toolscout
COPY --from=build /usr/local/bin/toolscout /usr/local/bin/
USER toolscout
ENV TOOLSCOUT_DATA_DIR=/data TOOLSCOUT_LISTEN=0.0.0.0:7700
VOLUME /data
EXPOSE 7700
# tini reaps whatever a stdio server leaves behind.
ENTRYPOINT ["tini", "--", "toolscout"]
CMD ["serve"]
