# A Temporal for development, with its UI on http://localhost:8233. The lab starts its own and does not need this.
#
#   docker compose -f temporal-dev.yml up --wait
name: casement-temporal

services:
  temporal:
    image: temporalio/temporal:1.7.0
    command:
      - server
      - start-dev
      - --ip=127.0.0.1
      - --db-filename=/home/temporal/temporal.db
      - --search-attribute=CasementCluster=Keyword
      - --search-attribute=CasementHost=Keyword
    # This server has no login. On a bridge network it would have to listen on the container's own address, which other
    # containers and, before Docker 28, neighbouring machines can reach. Docker Desktop needs host networking turned on.
    network_mode: host
    # The image runs unprivileged, and can write to a new volume only at its home folder.
    volumes:
      - data:/home/temporal
    healthcheck:
      test: [CMD, temporal, operator, cluster, health, --address=127.0.0.1:7233]
      interval: 3s
      retries: 20
    restart: unless-stopped

volumes:
  data:
