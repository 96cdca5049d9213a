// Shows what each hook returns, as JSON. The test renders it with different props.
import { useChannel, useConnectionState, useLiveQuery, useLiveRow, usePresence } from "fanlight/react";

function Late({ client }) {
  const { messages } = useChannel(client, "room", { from: { last: 9 }, keep: 2 });
  return <p id="late">{JSON.stringify(messages.map(({ payload }) => payload))}</p>;
}

export function Resumed({ client, from }) {
  const { messages, error } = useChannel(client, "room", { from });
  return <p id="shown">{JSON.stringify([messages.map(({ payload }) => payload), error?.code])}</p>;
}

export function Page({ client, below = 9, filter, id, mood, hasLate, onRender }) {
  const list = useLiveQuery(client.data.notes, { where: { id: ["<", below], ...filter } });
  const row = useLiveRow(client.data.notes, id);
  const { messages } = useChannel(client, "room", { from: "start" });
  const { presences } = usePresence(client, "room", mood && { mood });
  const shown = {
    state: useConnectionState(client),
    below,
    ids: list.loading ? "loading" : list.data.map((note) => note.id),
    error: list.error?.code,
    title: row.data?.title,
    messages: messages.map(({ payload }) => payload),
    moods: Object.values(presences).map((state) => state.mood),
  };
  onRender?.(shown);
  return (
    <>
      <p id="shown">{JSON.stringify(shown)}</p>
      {hasLate && <Late client={client} />}
    </>
  );
}
