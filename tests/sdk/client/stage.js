// Clients from createClient that reach a real server through a relay, and record what happens to them.
import { expect, onTestFinished, vi } from "vitest";
import WebSocket from "ws";
import { createClient } from "../../../sdk/index.ts";
import { startHub } from "../../support/hub.js";
import { me } from "../../support/live.js";
import { startRelay } from "../../support/relay.js";
import { sign } from "../../support/tokens.js";

export const openChannels = [{ match: "*", subscribe: "signed_in", publish: "signed_in" }];

export const notes = `
  create table notes (
    id int primary key, owner text not null default ${me}, title text, stars int not null default 0, extra jsonb);
  create table team_tags (name text primary key, note_id int references notes);
  alter table notes enable row level security;
  alter table team_tags enable row level security;
  create policy own on notes using (owner = ${me});
  create policy everyone on team_tags using (true);
  grant all on notes, team_tags to app_user;
  insert into notes (id, owner, title) values (1, 'u1', 'one'), (2, 'u1', 'two'), (3, 'u1', 'three'), (4, 'u2', 'theirs');
  insert into team_tags values ('count', 1), ('a/b?c', 1)`;

export const withNotes = { collections: { notes: {}, team_tags: {} }, channels: openChannels };

// It polls on the real clock, and never moves a fake one.
const realTimeout = setTimeout;
export async function until(condition) {
  for (let waited = 0; !(await condition()); waited += 5) {
    if (waited > 20_000) throw new Error(`never came true: ${condition}`);
    await new Promise((resume) => realTimeout(resume, 5));
  }
}

export function useFakeTimers() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
}

// Adds `sent(type)` and `received(type)`, the frames on the wire, `dials()`, `states` and `skipBackoffUntil`.
export function clientOf({ port }, options = {}, create = createClient) {
  const frames = { sent: [], received: [] };
  const sockets = [];
  class RecordingSocket extends WebSocket {
    constructor(url) {
      super(url);
      sockets.push(this);
      this.on("message", (text) => frames.received.push(JSON.parse(text)));
    }
    send(text) {
      frames.sent.push(JSON.parse(text));
      super.send(text);
    }
  }
  const baseUrl = `http://127.0.0.1:${port}`;
  const client = create({
    baseUrl,
    token: sign({ sub: "u1" }),
    WebSocket: RecordingSocket,
    ...options,
  });
  onTestFinished(() => client.close());
  const states = [];
  client.ws?.onStateChange((state) => states.push(state));
  const ofType = (direction) => (type) => frames[direction].filter((frame) => frame.type === type);
  return Object.assign(client, {
    states,
    dials: () => sockets.length,
    // The fake clock stands still while there is a socket, so that a slow answer is never a timeout.
    skipBackoffUntil: (condition) =>
      until(() => {
        if (sockets.at(-1).readyState === WebSocket.CLOSED) vi.advanceTimersByTime(200);
        return condition();
      }),
    sent: ofType("sent"),
    received: ofType("received"),
  });
}

export async function relayTo(server) {
  const relay = await startRelay(server.port);
  onTestFinished(relay.stop);
  return Object.assign(relay, {
    goDown() {
      relay.target = null;
      relay.cut();
    },
    // Skips the backoff, so that the test need not wait for it.
    comeBack(client, port = server.port) {
      relay.target = port;
      client.ws.pause();
      client.ws.resume();
    },
  });
}

// A server with no database.
export async function serveChannels(settings = {}) {
  const hub = await startHub({ channels: openChannels, ...settings });
  onTestFinished(() => hub.stop());
  return hub;
}

// Records a listener. `start` is given the two callbacks.
export function record(start) {
  const seen = { results: [], changes: [], errors: [], codes: () => seen.errors.map(({ code }) => code) };
  seen.stop = start(
    (result, changes) => {
      seen.results.push(result);
      seen.changes.push(changes);
    },
    (error) => seen.errors.push(error),
  );
  seen.nth = async (count) => {
    await until(() => seen.results.length >= count);
    return seen.results[count - 1];
  };
  return seen;
}

export const watch = (collection, params) =>
  record((...callbacks) => collection.listen(params, ...callbacks));

export function hear(channel, options) {
  const seen = record((onMessage, onError) => {
    channel.onError(onError);
    return channel.onBroadcast(onMessage, options);
  });
  seen.reaches = async (payloads) => {
    await seen.nth(payloads.length);
    expect(seen.results.map(({ payload }) => payload)).toEqual(payloads);
  };
  return seen;
}

export const ids = (rows) => rows.map(({ id }) => id);

export function silenceConsole(level) {
  const spy = vi.spyOn(console, level).mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return spy;
}
