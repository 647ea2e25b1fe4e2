# nginx, two replicas and PostgreSQL. docs/deploying.md says how to start and upgrade them.
name: pcaserve

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-replica: &replica
  <<: *confined
  build:
    context: ..
    args:
      EXTRAS: ${EXTRAS-tracing}
  init: true
  environment:
    PCASERVE_DATABASE_URL: postgresql://pcaserve@postgres/pcaserve
    # Outside the URL, a password needs no escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    PCASERVE_WRITE_KEYS: ${PCASERVE_WRITE_KEYS:?choose a key}
    PCASERVE_READ_KEYS: ${PCASERVE_READ_KEYS:-}
    PCASERVE_DRAIN_DELAY_SECONDS: "2"
    PCASERVE_DRAIN_SECONDS: "25"
  # The delay, one drain for requests and one for jobs, and some to spare.
  stop_grace_period: 60s
  volumes:
    - /scratch
  depends_on:
    postgres:
      condition: service_healthy

services:
  nginx:
    <<: *confined
    image: nginx:1.28-alpine
    user: nginx
    ports:
      # Plain HTTP, so only for this host. Put TLS in front before you open it to others.
      - ${PUBLISH:-127.0.0.1:8000}:8080
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
    tmpfs:
      - /tmp:size=512m,mode=1777
    depends_on:
      pcaserve-1:
        condition: service_healthy
      pcaserve-2:
        condition: service_healthy

  # nginx looks the names up once, so a replica keeps its address when it is replaced.
  pcaserve-1:
    <<: *replica
    networks:
      default:
        ipv4_address: ${SUBNET:-172.29.80}.11

  pcaserve-2:
    <<: *replica
    networks:
      default:
        ipv4_address: ${SUBNET:-172.29.80}.12

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: pcaserve
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes:
      - registry:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the image's set-up phase does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=pcaserve]
      interval: 5s
      start_period: 60s

networks:
  default:
    ipam:
      config:
        - subnet: ${SUBNET:-172.29.80}.0/24
          ip_range: ${SUBNET:-172.29.80}.128/25

volumes:
  registry:
