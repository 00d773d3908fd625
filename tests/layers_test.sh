#!/usr/bin/env bash
# Checks that each folder of src/ includes only folders in lower rows of the table in
# docs/architecture.md, and that public headers include no private one.
set -euo pipefail
cd "$(dirname "$0")/.."

declare -A row_of
row=0
while read -r folders; do
  for folder in $folders; do row_of[$folder]=$row; done
  ((++row))
done < <(sed -n '/^## Folders/,/^## A/s/^| \(`[^|]*\)|.*/\1/p' docs/architecture.md | tr -d '`,/')

status=0
complain() { echo "$*" && status=1; }
for path in src/*/; do
  folder=$(basename "$path")
  [[ -v row_of[$folder] ]] || { complain "docs/architecture.md does not list $path" && continue; }
  while IFS=: read -r file included; do
    [[ $included == "$folder" || ! -v row_of[$included] ]] && continue
    ((row_of[$included] > row_of[$folder])) || complain "$file includes $included/, which is not below it"
  done < <(grep -rPo '^#include "\K\w+(?=/)' "$path")
done
! grep -rn '^#include "' include || complain "public headers must include only public ones"
exit $status
