// Checks that each module includes only those that it declares and stays in its namespace, and that heavy or
// protocol-specific names stay in their place.
import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";

const declarations = readFileSync("CMakeLists.txt", "utf8").matchAll(/^fanlight_module\((\S+)([^)]*)\)/gm);
const modules = [...declarations].map(([, folder, rest]) => ({
  folder,
  name: basename(folder),
  uses: /USES([\sa-z]+)/.exec(rest)?.[1].trim().split(/\s+/) ?? [],
}));

const moduleOf = (path) =>
  modules.find(({ folder }) => (path === "main.cpp" ? folder === "cli" : path.startsWith(`${folder}/`)));

const mayNameProtocols = ["base", "config", "protocols", "server", "cli"];

// Modules are compiled apart, so two classes of one name would link without a word, and share their code.
const definedIn = new Map();

function repeatedClasses(path, text, namespace) {
  const named = text.replace(/^namespace \{$.*?^\} {2}\/\/ namespace$/gms, "");
  return [...named.matchAll(/^(?:struct|class|enum class) (\w+)(?: [^;\n]*)?\{/gm)].flatMap(([, name]) => {
    const earlier = definedIn.get(`${namespace}::${name}`);
    definedIn.set(`${namespace}::${name}`, path);
    return earlier ? [`defines ${name}, as ${earlier} does`] : [];
  });
}

function faultsOf(path) {
  const text = readFileSync(`src/${path}`, "utf8");
  const own = moduleOf(path);
  if (!own) return ["its folder is not a module in CMakeLists.txt"];
  const namespace = /^namespace (fanlight[\w:]*)/m.exec(text)?.[1];
  const faults = repeatedClasses(path, text, namespace);
  const wanted = own.name === "base" ? "fanlight" : `fanlight::${own.name}`;
  if (!`${namespace}::`.startsWith(`${wanted}::`)) faults.push(`is not in the namespace ${wanted}`);
  for (const [, included] of text.matchAll(/^#include "(.+)"/gm)) {
    const other = moduleOf(included);
    if (other !== own && !own.uses.includes(other?.name))
      faults.push(`includes ${included}, whose module is not among those that ${own.name} uses`);
  }
  if (own.name !== "net" && /^#include <(uv\.h|boost\/(asio|beast))/m.test(text)) {
    faults.push("includes libuv, Asio or Beast outside net/");
  }
  if (/\bco_await\b[^;{]*(\[[^\]]*\] ?[({]|[\w>(,]\{|, \{)/.test(text.replace(/\/\/.*/g, "")))
    faults.push("has a lambda or a braced temporary after co_await; base/async.h says why it needs a name");
  if (!mayNameProtocols.includes(own.name) && /realweb|(?<!fi)rebase|pusher/i.test(text))
    faults.push("names a protocol, which the core must not know");
  return faults;
}

for (const path of readdirSync("src", { recursive: true }).filter((name) => /\.(h|cpp)$/.test(name))) {
  for (const fault of faultsOf(path)) {
    console.error(`src/${path}: ${fault}`);
    process.exitCode = 1;
  }
}
