#!/usr/bin/env bash
# Writes one fixture with a release's binary. README.md says when to.
#   write.sh BINARY FORMAT SCENARIO [cluster]
# shellcheck source=tests/formats/stage.sh
source "$(dirname "$0")/stage.sh" "$@"

[[ ! -e $fixture ]] || fail "$fixture exists already."
touch writing
write_data

dump_postgres() {
  pg_dump --no-owner --no-privileges --column-inserts --rows-per-insert 100 "$1" |
    grep -Ev '^(--|\\|$|SET (statement|lock|idle|transaction)_)'
}

# One statement on each line. Views come last, so that loading the rows does not feed them.
dump_clickhouse() {
  local name engine rows
  in_clickhouse "SELECT name, engine FROM system.tables WHERE database = 'analytics'
                 ORDER BY engine LIKE '%View', name" |
    while read -r name engine; do
      in_clickhouse "SELECT create_table_query FROM system.tables
                     WHERE database = 'analytics' AND name = '$name' FORMAT TSVRaw"
      [[ $engine == *MergeTree ]] || continue
      rows=$(in_clickhouse "SELECT * FROM \`$name\` ORDER BY ALL FORMAT Values")
      [[ -z $rows ]] || echo "INSERT INTO \`$name\` VALUES $rows"
    done
}

mkdir -p "$fixture"
date +%s >"$fixture/written_at"
for name in "${!redis_urls[@]}"; do
  ruby "$formats/fixture.rb" dump "${redis_urls[$name]}" >"$fixture/$name.jsonl"
done
for database in "${databases[@]}"; do dump_postgres "$database" >"$fixture/$database.sql"; done
[[ -z $clickhouse ]] || dump_clickhouse >"$fixture/clickhouse.sql"
