import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { openWindow, startBrowser } from "../support/browser.js";
import { binary, launch } from "../support/server.js";
import { texts, visit } from "./page.js";

const cwd = mkdtempSync(join(tmpdir(), "fanlight-demo-"));
let demo;
let browser;

beforeAll(async () => {
  demo = await launch([binary, "demo", "--port", "0"], { cwd });
  browser = await startBrowser();
});

afterAll(async () => {
  await browser.close();
  await demo.stop();
  rmSync(cwd, { recursive: true });
});

async function say(page, text) {
  await page.getByLabel("Message").fill(text);
  await page.getByRole("button", { name: "Send" }).click();
}

test("two users chat, see each other, and catch up after a drop and a reload", async () => {
  const markupName = "<i>u2</i> & é";
  const markup = '<img src="x"><b>bold</b>';
  const first = await visit(browser, demo, "u1");
  const second = await visit(browser, demo, markupName);
  await texts(first, "#people li").toEqual([markupName, "u1"]);
  await texts(second, "#people .own").toEqual([markupName]);

  const { width, height } = first.viewportSize();
  await first.mouse.move(width / 4, height / 2);
  await texts(second, ".cursor").toEqual(["u1"]);
  expect(await second.locator(".cursor").getAttribute("style")).toContain("left: 25%; top: 50%");

  await say(first, "hello");
  await texts(second, ".text").toEqual(["hello"]);
  await say(second, markup);
  await texts(first, ".text").toEqual(["hello", markup]);
  await texts(first, ".sender").toEqual(["u1", markupName]);

  await first.getByRole("button", { name: "Drop connection" }).click();
  await texts(first, "#state").toEqual(["Offline"]);
  await texts(second, "#people li").toEqual([markupName]);
  await texts(second, ".cursor").toEqual([]);
  await say(second, "one");
  await say(second, "two");
  const all = ["hello", markup, "one", "two"];
  await texts(second, ".text").toEqual(all);
  await texts(first, ".text").toEqual(["hello", markup]);

  await first.getByRole("button", { name: "Restore connection" }).click();
  await texts(first, "#state").toEqual(["Connected"]);
  await texts(first, ".text").toEqual(all);
  await texts(first, "article:has(.missed) .text").toEqual(["one", "two"]);

  await first.reload();
  await texts(first, ".text").toEqual(all);
  await texts(first, "#people .own").toEqual(["u1"]);
  expect(await first.locator("#board").isVisible()).toBe(false);
  expect([...first.problems, ...second.problems]).toEqual([]);
});

test("a name that the server refuses shows its reason, and can be changed", async () => {
  const user = "x".repeat(33);
  const refusal = await fetch(`${demo.http}/demo/token?user=${user}`);
  expect(refusal.status).toBe(400);
  const page = await visit(browser, demo, user);
  await texts(page, "#problem").toEqual([await refusal.text()]);

  await page.getByLabel("Your name").fill("u3");
  await page.getByRole("button", { name: "Rename" }).click();
  await page.waitForURL("**/?user=u3");
  await texts(page, "#people .own").toEqual(["u3"]);
});

test("a visitor without a name is given one", async () => {
  const page = await openWindow(browser, demo.http);
  await texts(page, "#people .own").toEqual([expect.stringMatching(/^guest-\d+$/)]);
});
