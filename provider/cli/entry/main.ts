#!/usr/bin/env node
import { dispatch } from "./dispatch";

// A reader such as `head` may close the pipe early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

void dispatch(process.argv.slice(2), process).then((code) => {
  process.exitCode = code;
});
