# A whole consortium: `docker compose up --scale worker=3`. See docs/compose.md.
# One person holds both services here, so this shows the product and protects nothing. For real data see docs/deploy.md.

x-confined: &confined
  user: "999:999"
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Docker gives each container the proxy of its client's configuration. These talk only to each other.
  environment: &no-proxy
    http_proxy: ""
    HTTP_PROXY: ""
    https_proxy: ""
    HTTPS_PROXY: ""
    all_proxy: ""
    ALL_PROXY: ""
    no_proxy: "*"
    NO_PROXY: "*"

x-blindprop: &blindprop
  <<: *confined
  image: ${BLINDPROP_IMAGE:-blindprop:local}
  pull_policy: never

x-service: &service
  <<: *blindprop
  entrypoint: [/usr/local/share/blindprop/service]
  restart: unless-stopped

x-owner: &owner
  <<: *blindprop
  entrypoint: [/usr/local/share/blindprop/owner]
  restart: on-failure:3
  networks: [public]
  environment:
    <<: *no-proxy
    EPOCHS: ${EPOCHS:-4}
    EXACT: ${EXACT:-}
    TRUST_AGENT_PORT: ${TRUST_AGENT_PORT:-7700}
    CLOUD_PORT: ${CLOUD_PORT:-7701}
  depends_on:
    cloud: { condition: service_healthy }

x-patience: &patience
  interval: 3s
  timeout: 10s
  retries: 5
  start_period: 2m

services:
  secrets:
    <<: *blindprop
    build:
      context: .
      args:
        RUST_IMAGE: ${RUST_IMAGE:-rust:1.95-slim-bookworm}
        DEBIAN_IMAGE: ${DEBIAN_IMAGE:-debian:bookworm-slim}
    entrypoint: [/usr/local/share/blindprop/secrets]
    network_mode: none
    volumes:
      - authority:/authority
      - postgres-secrets:/issued/postgres
      - nats-secrets:/issued/nats
      - trust-agent-secrets:/issued/trust-agent
      - cloud-secrets:/issued/cloud
      - worker-secrets:/issued/worker

  postgres:
    <<: *confined
    image: ${POSTGRES_IMAGE:-postgres:17-bookworm}
    entrypoint: [sh, /start.sh]
    stop_signal: SIGINT
    restart: unless-stopped
    networks: [trust-agent-database, cloud-database]
    volumes:
      - ./docker/postgres.sh:/start.sh:ro
      - postgres-secrets:/secrets:ro
      - postgres:/var/lib/postgresql
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --host=/tmp]
    depends_on:
      secrets: { condition: service_completed_successfully }

  nats:
    <<: *confined
    image: ${NATS_IMAGE:-nats:2.11-alpine}
    entrypoint: [nats-server, --config, /secrets/nats.conf]
    restart: unless-stopped
    networks: [queue]
    volumes:
      - nats-secrets:/secrets:ro
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    depends_on:
      secrets: { condition: service_completed_successfully }

  trust-agent:
    <<: *service
    command: [trust-agent]
    networks: [public, trust-agent-database]
    ports: ["127.0.0.1:${TRUST_AGENT_PORT:-7700}:7700"]
    volumes: &trust-agent-volumes
      - authority:/authority:ro
      - noticeboard:/noticeboard
      - trust-agent-secrets:/secrets:ro
      - trust-agent:/state
    healthcheck:
      <<: *patience
      test: [CMD, curl, -fsS, --cacert, /authority/ca.pem, "https://127.0.0.1:7700/readyz"]
    depends_on:
      postgres: { condition: service_healthy }

  administrator:
    <<: *service
    command: [administrator]
    restart: on-failure:3
    networks: [trust-agent-database]
    volumes: *trust-agent-volumes
    depends_on:
      trust-agent: { condition: service_healthy }

  cloud:
    <<: *service
    command: [cloud]
    networks: [public, cloud-database, queue]
    ports: ["127.0.0.1:${CLOUD_PORT:-7701}:7701"]
    volumes:
      - authority:/authority:ro
      - noticeboard:/noticeboard
      - cloud-secrets:/secrets:ro
      - worker-key:/worker-key
      - cloud:/state
    healthcheck:
      <<: *patience
      test: [CMD, curl, -fsS, --cacert, /authority/ca.pem, "https://127.0.0.1:7701/readyz"]
    depends_on:
      postgres: { condition: service_healthy }
      nats: { condition: service_healthy }
      trust-agent: { condition: service_healthy }

  worker:
    <<: *service
    command: [worker]
    networks: [queue]
    volumes:
      - authority:/authority:ro
      - worker-secrets:/secrets:ro
      - worker-key:/worker-key:ro
    depends_on:
      cloud: { condition: service_healthy }

  north-clinic:
    <<: *owner
    command: [north-clinic, North Clinic]
    volumes:
      - authority:/authority:ro
      - noticeboard:/noticeboard
      - north-clinic:/state
      - ./docker/data/north-clinic.csv:/data/north-clinic.csv:ro
      - ./docker/data/schema.toml:/data/schema.toml:ro

  south-clinic:
    <<: *owner
    command: [south-clinic, South Clinic]
    volumes:
      - authority:/authority:ro
      - noticeboard:/noticeboard
      - south-clinic:/state
      - ./docker/data/south-clinic.csv:/data/south-clinic.csv:ro

  lab:
    <<: *owner
    command: [lab, City Lab]
    volumes:
      - authority:/authority:ro
      - noticeboard:/noticeboard
      - lab:/state
      - ./docker/data/lab.csv:/data/lab.csv:ro

networks:
  public:
  queue: { internal: true }
  cloud-database: { internal: true }
  trust-agent-database: { internal: true }

volumes:
  authority:
  noticeboard:
  postgres-secrets:
  nats-secrets:
  trust-agent-secrets:
  cloud-secrets:
  worker-secrets:
  worker-key:
  postgres:
  trust-agent:
  cloud:
  north-clinic:
  south-clinic:
  lab:
