// Nodes that run side by side for a while, and do not keep a channel in the same place.
import { expect } from "vitest";
import { eventually } from "../support/hub.js";
import { user } from "../support/tokens.js";
import { clusterStores, dataOf, login, subscribe, test } from "./stage.js";

test.for(clusterStores)(
  "on a %s nothing is published on a channel while only some nodes retain it",
  async (store, { siteOn }) => {
    const site = await siteOn(store);
    const database = { url: (await site.createDatabase()).url(login) };
    const both = { match: "kept", limit: 9 };
    const old = await site.serve({ database, channels: [both] });
    const next = await site.serve({ database, channels: [both, { match: "doc:*", limit: 9 }] });
    for (const hub of [old, next]) await eventually(hub.server.log).toContain("retains other channels");
    const [disputed, ...others] = await Promise.all(
      ["doc:1", "kept", "other"].map((ch) => subscribe(next, ch)),
    );

    for (const hub of [old, next]) {
      const writer = await hub.connect(user());
      expect(await writer.request("pub", { ch: "doc:1", data: 0 })).toMatchObject({ code: "unavailable" });
    }
    await site.database.query("select fanlight.publish('doc:1', '1'), fanlight.publish('kept', '2')");
    await old.publish("other", 3);
    expect(dataOf(await Promise.all(others.map((reader) => reader.next())))).toEqual([2, 3]);
    const third = await site.serve({ database, channels: [both] });
    await eventually(third.server.log).toContain("retains other channels");
    await site.stop(third);
    expect(await site.database.query("select channel from fanlight.outbox")).toEqual([{ channel: "doc:1" }]);

    await site.stop(old);
    expect(await disputed.next()).toMatchObject({ seq: 1, data: 1 });
    await next.publish("doc:1", 4);
    expect(await disputed.next()).toMatchObject({ seq: 2, data: 4 });
  },
);

test.for(["earlier", "later"])(
  "of two lone nodes, the %s one reports a gap if it remains",
  async (which, { siteOn }) => {
    const site = await siteOn("postgres");
    const settings = { cluster: { max_overlap: "1s" } };
    const earlier = await site.serve(settings);
    const later = await site.launch(settings);
    await eventually(later.server.log).toContain("do not share their channels");
    const [remaining, other] = which === "earlier" ? [earlier, later] : [later, earlier];
    const reader = await subscribe(remaining, "news");
    await other.publish("news", "missed");

    await site.stop(other);
    await reader.closed;
    const resumed = await subscribe(remaining, "news", { epoch: reader.subscribed.epoch, since: 0 });
    expect(resumed.subscribed.gap).toBe(true);
  },
);
