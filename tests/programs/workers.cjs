// Uses files, a child and a worker thread, and prints what they gave.
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const { Worker } = require("node:worker_threads");

fs.writeFileSync("node.txt", "x".repeat(1000));
console.log(execFileSync("cksum", { input: fs.readFileSync("node.txt") }).toString());
const sum = "Array.from({ length: 1e6 }, (_, at) => at).reduce((a, b) => a + b)";
new Worker(`require("node:worker_threads").parentPort.postMessage(${sum})`, { eval: true }).on("message", (total) => {
  console.log(total, fs.readdirSync("."));
  process.exitCode = 4;
});
