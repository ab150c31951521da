#!/bin/sh
# The files in alone/ kill nodes, watch the whole machine or need a quiet one, so nothing runs beside them.
set -e
# The cluster shares the processors with the tests, and etcd starves first.
nice jest --config tests/nodes/jest.config.js --selectProjects together --maxWorkers=2 --passWithNoTests "$@"
jest --config tests/nodes/jest.config.js --selectProjects alone --runInBand --passWithNoTests "$@"
