# CI does not build this image. See docs/production.md.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin turnwise

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home turnwise
COPY --from=build /source/target/release/turnwise /usr/local/bin/
USER 10001
ENV TURNWISE_LISTEN=0.0.0.0:7420
EXPOSE 7420
ENTRYPOINT ["turnwise"]
CMD ["serve"]
