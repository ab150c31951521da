// The engine holds its plugins' standard input open. Without this, they would run on after a killed engine.
process.stdin.on("end", () => process.exit(1)).resume();
