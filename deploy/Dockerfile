# From the repository's root: docker build -f deploy/Dockerfile -t forage .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked -p forage-cli && mkdir -m 700 /data

# It has glibc, the root certificates and /tmp, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/forage /usr/local/bin/forage
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
ENV FORAGE_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/forage"]
CMD ["serve", "--dir", "/data"]
