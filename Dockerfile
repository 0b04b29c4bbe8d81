FROM golang:1.26-trixie AS build
RUN apt-get update && apt-get install -y --no-install-recommends libssl-dev
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build-libcrypto

FROM debian:trixie-slim
# curl is for health checks.
RUN apt-get update \
	&& apt-get install -y --no-install-recommends ca-certificates curl libssl3t64 \
	&& rm -rf /var/lib/apt/lists/* \
	&& groupadd --gid 10001 msh && useradd --uid 10001 --gid msh --no-create-home msh \
	&& install -d -o msh -g msh -m 700 /srv/msh
COPY --from=build /src/bin/msh /usr/local/bin/msh
USER 10001:10001
WORKDIR /srv/msh
VOLUME /srv/msh
EXPOSE 8080 8081
ENTRYPOINT ["msh"]
CMD ["serve"]
