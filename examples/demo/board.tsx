// The task board. Every window runs the same queries; the policies in board.sql decide who gets which rows.
import { isPending } from "fanlight";
import { useInfiniteLiveQuery, useLiveAggregate, useLiveQuery } from "fanlight/react";
import { useEffect, useState } from "react";
import { members, type Task, type Team, tasks, user } from "./client.ts";
import { Editor } from "./editor.tsx";
import { Avatar, Composer, Problem } from "./parts.tsx";
import { type OnRefusal, save, type Write } from "./writes.ts";

const COLUMNS = {
  todo: { heading: "To do", action: "Start", next: "doing" },
  doing: { heading: "Doing", action: "Finish", next: "done" },
  done: { heading: "Done", action: "Reopen", next: "todo" },
} as const;

interface Actions {
  team: Team | undefined;
  onEdit(task: Task): void;
  onWrite(write: Write): void;
}

function Card({ task, isFresh, team, onEdit, onWrite }: { task: Task; isFresh: boolean } & Actions) {
  const { action, next } = COLUMNS[task.status];
  const isSaving = isPending(task);
  const change = (fields: Partial<Task>) => onWrite((options) => tasks.update(task.id, fields, options));
  // A new task has no id until it is saved, so a card takes one change at a time.
  const button = (label: string, onClick: () => void) => (
    <button type="button" aria-disabled={isSaving} onClick={isSaving ? undefined : onClick}>
      {label}
    </button>
  );
  return (
    <li id={`task-${task.id}`} className={isFresh ? "task fresh" : "task"} aria-busy={isSaving} tabIndex={-1}>
      <p className="task-title">{task.title}</p>
      <p className="byline">
        <Avatar name={task.owner} />
        <span className="name">{task.owner === user ? "You" : task.owner}</span>
        {isSaving && <span className="waiting">Saving…</span>}
        <span className={`tag ${task.team ?? "private"}`}>{task.team ?? "private"}</span>
      </p>
      <p className="actions">
        {button(action, () => change({ status: next }))}
        {button("Edit", () => onEdit(task))}
        {task.owner === user && (
          <>
            {team && button(task.team ? "Unshare" : "Share", () => change({ team: task.team ? null : team }))}
            {button("Delete", () => onWrite((options) => tasks.delete(task.id, options)))}
          </>
        )}
      </p>
    </li>
  );
}

function Column({ status, ...actions }: { status: Task["status"] } & Actions) {
  const { data, total, changes, hasMore, loadMore, loadingMore, error } = useInfiniteLiveQuery(tasks, {
    where: { status },
    orderBy: "id:desc",
    limit: 20,
  });
  const fresh = !changes || changes.initial ? [] : [...changes.added, ...changes.changed];
  return (
    <div className="column" id={status} tabIndex={-1}>
      <h3>
        {COLUMNS[status].heading} <span className="count">{total}</span>
      </h3>
      <Problem error={error} />
      <ul>
        {data.map((task, place) => (
          <Card key={task.id ?? `new-${place}`} task={task} isFresh={fresh.includes(task)} {...actions} />
        ))}
      </ul>
      {hasMore && (
        <button type="button" className="more" onClick={loadMore}>
          {loadingMore ? "Loading…" : "Show more"}
        </button>
      )}
    </div>
  );
}

/** PostgreSQL does the counting, over the rows that this user may see. */
function Progress() {
  const { data } = useLiveAggregate(tasks, { select: [{ fn: "count" }], groupBy: ["status"] });
  const done = data.find(({ status }) => status === "done")?.count ?? 0;
  const all = data.reduce((sum, { count }) => sum + count, 0);
  return (
    <label id="progress">
      <progress value={done} max={all || 1} /> {done} of {all} done
    </label>
  );
}

/** A user sees only their own row of `members`. A newcomer has none, and creates it. */
function useMember(onRefusal: OnRefusal) {
  const { data, meta } = useLiveQuery(members);
  const isNewcomer = meta?.total === 0;
  useEffect(() => {
    if (!isNewcomer) return;
    save((options) => members.create({ user_id: user }, undefined, { ...options, optimistic: false })).catch(
      (error) => error.code === "CONFLICT" || onRefusal({ error }), // another window may have been first
    );
  }, [isNewcomer, onRefusal]);
  return data[0];
}

// An optimistic row has only the fields that it is given, so these repeat the table's defaults.
const addTask = (title: string) =>
  save((options) => tasks.create({ title, owner: user, team: null, status: "todo" }, undefined, options));

export function Board({ onRefusal }: { onRefusal: OnRefusal }) {
  const member = useMember(onRefusal);
  const team = member?.team;
  const [edited, setEdited] = useState<Task>();

  function onWrite(write: Write) {
    onRefusal(undefined);
    save(write).catch((error) => onRefusal({ error }));
  }

  return (
    <section id="board" aria-label="Tasks" tabIndex={-1}>
      <div className="title-bar">
        <h2>Tasks you can see</h2>
        <Progress />
        <select
          aria-label="Your team"
          value={team ?? "amber"}
          disabled={!team}
          onChange={({ target: { value } }) =>
            member &&
            !isPending(member) &&
            onWrite((options) => members.update(user, { team: value as Team }, options))
          }
        >
          <option value="amber">Team amber</option>
          <option value="blue">Team blue</option>
        </select>
      </div>
      <Composer
        label="New task"
        placeholder="Add a private task"
        action="Add"
        maxLength={200}
        onSubmit={addTask}
      />
      <div id="columns">
        {(["todo", "doing", "done"] as const).map((status) => (
          <Column key={status} status={status} team={team} onEdit={setEdited} onWrite={onWrite} />
        ))}
      </div>
      {edited && <Editor opened={edited} onClose={() => setEdited(undefined)} onRefusal={onRefusal} />}
    </section>
  );
}
