// Checks that includes point down the layers, and that heavy or protocol-specific names stay in their place.
import { readdirSync, readFileSync } from "node:fs";

// CMakeLists.txt declares the modules from the bottom up.
const layers = [...readFileSync("CMakeLists.txt", "utf8").matchAll(/^fanlight_module\((\w+)/gm)].map(
  (match) => match[1],
);
const rank = (path) => (path.includes("/") ? layers.indexOf(path.split("/")[0]) : layers.length);

// Modules are compiled apart, so two classes of one name would link without a word, and share their code.
const definedIn = new Map();

function repeatedClasses(path, text) {
  const named = text.replace(/^namespace \{$.*?^\} {2}\/\/ namespace$/gms, "");
  const namespace = /^namespace (fanlight[\w:]*)/m.exec(named)?.[1];
  return [...named.matchAll(/^(?:struct|class|enum class) (\w+)(?: [^;\n]*)?\{/gm)].flatMap(([, name]) => {
    const earlier = definedIn.get(`${namespace}::${name}`);
    definedIn.set(`${namespace}::${name}`, path);
    return earlier ? [`defines ${name}, as ${earlier} does`] : [];
  });
}

function faultsOf(path) {
  const text = readFileSync(`src/${path}`, "utf8");
  if (rank(path) < 0) return ["its folder is not a module in CMakeLists.txt"];
  const faults = repeatedClasses(path, text);
  for (const [, included] of text.matchAll(/^#include "(.+)"/gm)) {
    if (rank(included) < 0 || rank(included) > rank(path))
      faults.push(`includes ${included}, which is above it`);
  }
  if (!path.startsWith("net/") && /^#include <(uv\.h|boost\/(asio|beast))/m.test(text)) {
    faults.push("includes libuv, Asio or Beast outside net/");
  }
  const isCore = rank(path) > layers.indexOf("config") && rank(path) < layers.indexOf("protocols");
  if (isCore && /realweb|(?<!fi)rebase|pusher/i.test(text))
    faults.push("names a protocol, which the core must not know");
  return faults;
}

for (const path of readdirSync("src", { recursive: true }).filter((name) => /\.(h|cpp)$/.test(name))) {
  for (const fault of faultsOf(path)) {
    console.error(`src/${path}: ${fault}`);
    process.exitCode = 1;
  }
}
