# docs/daemon.md says how to start this.
services:
  reprove:
    image: ${REPROVE_IMAGE:-reprove}
    build: ..
    command: [serve, --json]
    restart: unless-stopped
    # Longer than shutdown_grace_seconds.
    stop_grace_period: 45s
    network_mode: none
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    group_add: ["${DOCKER_GID:?the group of the Docker socket}"]
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
      - ${REPROVE_SOCKET_DIR:-/run/reprove}:/run/reprove
      - state:/var/lib/reprove

volumes:
  state:
