#!/usr/bin/env bash
# Runs the suites named *.long.ts, three at a time. Needs `npm run setup`.
set -euo pipefail
cd "$(dirname "$0")/.."

# The shortest suites run last, so that no core is idle while a long one ends.
shortest='azure|built-in-temporal|clouds|history-length|identity|openshift|ownership|wmco'

exec node_modules/.bin/mocha --parallel --jobs 3 "test/**/!($shortest).long.ts" "test/**/@($shortest).long.ts" "$@"
