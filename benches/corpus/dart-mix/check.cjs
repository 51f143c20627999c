// node check.cjs MODULE.wasm: runs the module with the JavaScript that Dart's compiler wrote for it.
const fs = require("fs"), path = require("path");
import(path.resolve("main.mjs")).then(async dart => {
  const compiled = await dart.compile(fs.readFileSync(process.argv[2]));
  (await compiled.instantiate({})).invokeMain();
});
