name: quickstart
description: A StorageClass and an etcd lockserver. `npm start` runs it in a sandbox.
runtime: nodejs
main: examples/quickstart/index.ts
# Sandbox stacks are throw-away, so their settings stay out of git.
stackConfigDir: build/stacks
