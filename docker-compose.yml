# A cluster on one machine. Its secrets come from a .env file that you make: see docs/deploying.md.
name: tailrace

x-tailrace: &tailrace
  build: .
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Tasks have 15 seconds in which to store their progress.
  stop_grace_period: 30s

x-settings: &settings
  TAILRACE_DATABASE_URL: postgresql://tailrace:${POSTGRES_PASSWORD:?put it in .env}@control:5432/tailrace
  TAILRACE_BROKER_URL: redis://:${REDIS_PASSWORD:?put it in .env}@redis:6379/0
  TAILRACE_SECRET_KEY: ${TAILRACE_SECRET_KEY:?put it in .env}
  TAILRACE_FALLBACK_SECRET_KEYS: ${TAILRACE_FALLBACK_SECRET_KEYS:-}
  TAILRACE_DENIED_NETWORKS: ${TAILRACE_DENIED_NETWORKS:-}

x-migrated: &migrated
  migrate: {condition: service_completed_successfully}
  redis: {condition: service_healthy}

x-check: &check
  interval: 5s
  timeout: 10s
  retries: 3
  start_period: 60s

x-ready: &ready
  <<: *check
  test: [CMD, tailrace, ready, --port, "8080"]

x-postgres-ready: &postgres-ready
  <<: *check
  # Over TCP, which the image's temporary first server does not listen on.
  test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432"]

services:
  control:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -p, "5432", -c, max_connections=500]
    environment:
      POSTGRES_USER: tailrace
      POSTGRES_DB: tailrace
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    expose: ["5432"]
    volumes: ["control:/var/lib/postgresql/data"]
    healthcheck: *postgres-ready

  redis:
    image: redis:8
    restart: unless-stopped
    # It carries only wake-ups, so it keeps nothing on disk.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?put it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?put it in .env}
    expose: ["6379"]
    healthcheck:
      <<: *check
      test: [CMD, redis-cli, -e, -p, "6379", ping]

  migrate:
    <<: *tailrace
    restart: "no"
    command: [migrate]
    environment: *settings
    depends_on:
      control: {condition: service_healthy}
    healthcheck: {disable: true}

  api:
    <<: *tailrace
    command: [api, --port, "8080"]
    environment:
      <<: *settings
      TAILRACE_ADMIN_TOKEN: ${TAILRACE_ADMIN_TOKEN:-}
      TAILRACE_PUBLIC_URL: ${TAILRACE_PUBLIC_URL:-}
      TAILRACE_TRUSTED_PROXIES: ${TAILRACE_TRUSTED_PROXIES:-}
    expose: ["8080"]
    ports: ["127.0.0.1:8080:8080"]
    depends_on: *migrated
    healthcheck: *ready

  worker:
    <<: *tailrace
    command: [worker, --health-port, "8080"]
    environment:
      <<: *settings
      TAILRACE_EGRESS_ADDRESSES: ${TAILRACE_EGRESS_ADDRESSES:-}
    expose: ["8080"]
    deploy: {replicas: 2}
    depends_on: *migrated
    healthcheck: *ready

  scheduler:
    <<: *tailrace
    command: [scheduler, --health-port, "8080"]
    environment:
      <<: *settings
      TAILRACE_HEARTBEAT_URL: ${TAILRACE_HEARTBEAT_URL:-}
    expose: ["8080"]
    depends_on: *migrated
    healthcheck: *ready

  demo-source:
    profiles: [demo]
    image: postgres:17
    command: [postgres, -p, "5432", -c, wal_level=logical, -c, max_slot_wal_keep_size=2GB]
    environment:
      POSTGRES_USER: shop
      POSTGRES_DB: shop
      # Only this profile needs it, so Compose cannot insist. Without it, the image refuses to start.
      POSTGRES_PASSWORD: ${DEMO_PASSWORD:-}
    expose: ["5432"]
    volumes: ["demo-source:/var/lib/postgresql/data"]
    healthcheck: *postgres-ready

  demo-bigquery:
    <<: *tailrace
    profiles: [demo]
    command: [local-bigquery, --host, 0.0.0.0, --port, "9050", --grpc-port, "9060", --data-dir, /var/lib/tailrace]
    expose: ["9050", "9060"]
    ports: ["127.0.0.1:9050:9050"]
    volumes: ["demo-bigquery:/var/lib/tailrace"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9050/healthz')"]

  demo-shop:
    <<: *tailrace
    profiles: [demo]
    command: [demo-shop, --rest, "demo-bigquery:9050", --grpc, "demo-bigquery:9060", --orders, "${DEMO_ORDERS:-200000}"]
    environment:
      TAILRACE_URL: http://api:8080
      TAILRACE_TOKEN: ${TAILRACE_ADMIN_TOKEN:-}
      TAILRACE_DEMO_SOURCE: postgresql://shop:${DEMO_PASSWORD:-}@demo-source:5432/shop
    depends_on:
      api: {condition: service_healthy}
      worker: {condition: service_healthy}
      scheduler: {condition: service_healthy}
      demo-source: {condition: service_healthy}
      demo-bigquery: {condition: service_healthy}
    healthcheck: {disable: true}

volumes:
  control:
  demo-source:
  demo-bigquery:
