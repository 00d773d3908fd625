# shellcheck shell=bash

# certify NAME [OPENSSL_OPTION]...
certify() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$1" \
    -keyout "$1.key" -out "$1.pem" "${@:2}" 2>/dev/null
}

# The cell's example speaks TLS, so the service starts again with it.
before_declaring_claims() {
  kill "$server"
  wait "$server"
  certify ca
  certify cell-1 -CA ca.pem -CAkey ca.key
  certify topology -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1
  sed 's/^topology:/&\n  tls: {certificate: topology.pem, key: topology.key, ca: ca.pem}/' \
    interlock.yml >topology.yml
  DATABASE_URL=postgres:///topology interlock topology serve -C topology.yml \
    --listen "127.0.0.1:${ports[9095]}"

  in_postgres -c "
    CREATE TABLE routes AS SELECT 1 AS id, 22 AS namespace_id, 'toolbox' AS path;
    CREATE TABLE redirect_routes (LIKE routes);
    CREATE TABLE emails (id bigint, email text)"
}

before_saving() { in_postgres -c "INSERT INTO emails VALUES (7, 'b@example.com')"; }

after() {
  prints cell-1.example interlock claims classify routes toolbox
  eventually prints cell-1.example interlock claims classify emails b@example.com
}
