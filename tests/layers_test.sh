#!/usr/bin/env bash
# Checks what the section "Folders" of docs/architecture.md says of the includes, from its two tables.
set -euo pipefail
cd "$(dirname "$0")/.."

status=0
complain() { echo "$*" && status=1; }

# The rows of the table with that first heading, as folders' names with a bar between the cells.
table() {
  sed -n "/^| $1 |/,/^\$/{/^| \`/p}" docs/architecture.md | tr -d '`,/' | cut -d'|' -f2,3
}

# Each private include below a folder, as FILE:FOLDER.
includes_in() { grep -rPo '^#include "\K\w+(?=/)' "$1" || true; }

declare -A row_of
row=0
while IFS='|' read -r folders _; do
  for folder in $folders; do row_of[$folder]=$row; done
  ((++row))
done < <(table Folder)

for path in src/*/; do
  folder=$(basename "$path")
  [[ -v row_of[$folder] ]] || { complain "docs/architecture.md does not list $path" && continue; }
  while IFS=: read -r file included; do
    [[ $included == "$folder" || ! -v row_of[$included] ]] && continue
    ((row_of[$included] > row_of[$folder])) || complain "$file includes $included/, which is not below it"
  done < <(includes_in "$path")
done

! grep -rn '^#include "' include || complain "public headers must include only public ones"

# Modules. A header that they may include must not lead them on to the folders that they may not.
closed='cli|config|server'
declare -A is_listed
while IFS='|' read -r module allowed; do
  module=${module// /}
  is_listed[$module]=1
  [[ ! $allowed =~ \ ($closed)\  ]] || complain "no module may use $closed, as $module does"
  while IFS=: read -r file included; do
    [[ " $module support $allowed " == *" $included "* || ! -v row_of[$included] ]] ||
      complain "$file includes $included/, which is closed to that module"
  done < <(includes_in "src/$module")
done < <(table Module)
while read -r module; do
  [[ -v is_listed[$module] ]] || complain "docs/architecture.md does not list the module $module"
done < <(grep -Po 'interlock_module\(\K\w+' src/CMakeLists.txt)
! grep -rnE --include='*.hpp' "^#include \"($closed)/" src | grep -vE "^src/($closed|testing)/" ||
  complain "through those headers, a module could reach $closed"

# Which kind of Redis it is.
may_know='redis|store|server/fetch'
! grep -rnwE 'is_cluster|is_shard|is_whole|only_queue|of_cluster|of_shard|cluster_tag|Mode::cluster' src |
  grep -vE "^src/($may_know)/" || complain "only $may_know may tell a Cluster from a single Redis"
exit $status
