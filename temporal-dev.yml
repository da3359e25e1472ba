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
      - --ip=0.0.0.0
      - --db-filename=/home/temporal/temporal.db
      - --search-attribute=CasementCluster=Keyword
      - --search-attribute=CasementHost=Keyword
    # Loopback only: this server has no authentication.
    ports:
      - '127.0.0.1:7233:7233'
      - '127.0.0.1:8233:8233'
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
