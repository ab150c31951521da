#!/bin/sh
# The files in alone/ kill nodes or watch the whole machine, so nothing runs beside them.
set -e
jest --config tests/nodes/jest.config.js --selectProjects together --maxWorkers=2 --passWithNoTests "$@"
jest --config tests/nodes/jest.config.js --selectProjects alone --runInBand --passWithNoTests "$@"
