# Every key is in /usr/share/doc/interlock/docs/configuration.md. Paths start from this folder.
# Everyone can read this file, so URLs with passwords belong in the file `environment`.

concurrency: 10
timeout: 25s             # keep it 20s below the service's TimeoutStopSec
listen: 127.0.0.1:3807   # for /metrics, /healthz and /readyz

#workers:
#  Thumbnail:
#    command: [/usr/local/bin/thumbnail, --small]
#    directory: /var/lib/interlock
#cron:
#  nightly: {cron: "30 2 * * * Europe/Berlin", class: Thumbnail, args: [1]}
