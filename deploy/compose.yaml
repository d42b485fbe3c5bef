# A team's server: PostgreSQL, two replicas and a proxy. docs/team-server.md explains each step.
# The settings are in a file named .env beside this one.
name: trinitas-team

x-replica: &replica
  build: ..
  env_file: .env  # every TRINITAS_* setting in it reaches the replicas
  environment:
    TRINITAS_DB: postgresql://trinitas@database/trinitas
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    TRINITAS_REPLICA: "on"
    TRINITAS_PUBLIC_URL: https://${DOMAIN:?Set DOMAIN in .env}/mcp
    TRINITAS_ALLOW_HOST: one,two  # the names that the proxy's checks and Prometheus use
    TRINITAS_METRICS: public      # to this network only: the proxy does not pass /metrics on
    TRINITAS_LOG_FORMAT: json
  depends_on:
    database:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 15s

services:
  database:
    image: pgvector/pgvector:pg18
    environment:
      POSTGRES_USER: trinitas
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - database:/var/lib/postgresql
    shm_size: 1gb
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, trinitas]
      interval: 5s
      retries: 20
    restart: unless-stopped

  # A replica's data folder records what was forgotten or revoked, which keeps that out of a restored dump.
  one:
    <<: *replica
    volumes: [one:/data, models:/data/huggingface]
  two:
    <<: *replica
    volumes: [two:/data, models:/data/huggingface]

  proxy:
    image: caddy:2
    ports:
      - "80:80"
      - "443:443"
    environment:
      DOMAIN: ${DOMAIN:?Set DOMAIN in .env}
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    restart: unless-stopped

volumes:
  database:
  one:
  two:
  models:
  certificates:
