services:
  trinitas:
    build: .
    ports:
      - "127.0.0.1:8787:8787"
    environment:
      TRINITAS_ALLOW_HOST: trinitas  # the name by which other services reach it
    volumes:
      - memory:/data
    restart: unless-stopped
    stop_grace_period: 15s

volumes:
  memory:
