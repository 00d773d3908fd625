# A history with applied, rolled back and half-applied migrations, and a writer that the last one
# keeps parked.
# shellcheck shell=bash disable=SC2154

set_up() {
  use_redis REDIS_URL
  use_clickhouse
  cat >interlock.yml <<'END'
workers:
  Writer: {command: [sh, job.sh, Writer], writes_to_clickhouse: true}
clickhouse: {migrations: db}
END
  mkdir db
  # No statement can run twice unnoticed.
  cat >db/1_create.up.sql <<'END'
-- The checksums leave out comments and spacing.
CREATE TABLE steps (name String) ENGINE = MergeTree ORDER BY name;
INSERT INTO steps VALUES ('1');
END
  echo "INSERT INTO steps VALUES ('2 up')" >db/2_twice.up.sql
  echo "INSERT INTO steps VALUES ('2 down')" >db/2_twice.down.sql
  printf '%s\n' "INSERT INTO steps VALUES ('3 first');" 'ALTER TABLE missing ADD COLUMN n UInt8;' >db/3_half.up.sql
}

write_data() {
  interlock clickhouse migrate --to 2
  interlock clickhouse rollback
  interlock clickhouse migrate --to 2
  expect_failure interlock clickhouse migrate
  serve
  enqueue Writer '[1]'
  eventually holds parked Writer
  stop "$server"
} >/dev/null

check() {
  expect_match '1 +create +applied' interlock clickhouse status
  expect_match '2 +twice +applied' interlock clickhouse status
  serve
  enqueue Writer '[2]'
  eventually holds parked 'Writer Writer'
  expect '' cat runs

  cp db/1_create.up.sql original.sql
  sed -i "s/('1')/('one')/" db/1_create.up.sql
  expect_match accept-changed interlock clickhouse migrate
  cp original.sql db/1_create.up.sql

  sed -i 's/TABLE missing/TABLE steps/' db/3_half.up.sql
  interlock clickhouse migrate >/dev/null
  expect $'1\t0\n2 down\t0\n2 up\t0\n2 up\t0\n3 first\t0' in_clickhouse 'SELECT name, n FROM steps ORDER BY name'
  expect_runs 'Writer [1]' 'Writer [2]'
}
