# Two replicas on PostgreSQL, behind Caddy. docs/guide/6-deploy.md says what to put in deploy/.env.
name: forage

x-replica: &replica
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  command: [serve]
  env_file: .env
  environment:
    FORAGE_DATABASE: postgres://forage@postgres/forage?sslmode=disable
    PGPASSWORD: ${POSTGRES_PASSWORD:?put it in deploy/.env}
  depends_on:
    postgres:
      condition: service_healthy
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 1m
  restart: unless-stopped

services:
  forage-1: *replica
  forage-2: *replica

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: forage
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in deploy/.env}
    healthcheck:
      # Over TCP, since the server that sets a new database up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, forage]
      interval: 2s
      retries: 30
    volumes: [database:/var/lib/postgresql/data]
    restart: unless-stopped

  caddy:
    image: caddy:2
    environment:
      FORAGE_SITE: ${FORAGE_SITE:?put it in deploy/.env}
      FORAGE_REPLICAS: forage-1:8080 forage-2:8080
    ports: ["80:80", "443:443"]
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro, certificates:/data]
    restart: unless-stopped

volumes:
  database:
  certificates:
