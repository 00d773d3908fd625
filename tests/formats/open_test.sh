#!/usr/bin/env bash
# Loads one fixture, and checks what a binary does with it.
#   open_test.sh BINARY FORMAT SCENARIO [cluster]
# shellcheck source=tests/formats/stage.sh
source "$(dirname "$0")/stage.sh" "$@"

written_at=$(<"$fixture/written_at")
seconds=$((EPOCHSECONDS - 600 - written_at))
shifted() { ruby "$formats/fixture.rb" shift "$written_at" "$seconds" <"$fixture/$1"; }

for database in "${databases[@]}"; do
  shifted "$database.sql" | psql -Xq -v ON_ERROR_STOP=1 "$database" >/dev/null
done
if [[ $clickhouse ]]; then
  shifted clickhouse.sql | while read -r statement; do in_clickhouse "$statement"; done
fi
# Last, because some keys have only seconds to live.
for name in "${!redis_urls[@]}"; do
  shifted "$name.jsonl" | ruby "$formats/fixture.rb" load "${redis_urls[$name]}"
done

check
