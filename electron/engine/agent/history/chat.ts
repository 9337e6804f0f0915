import { MAIN_AGENT, type Message } from '../../../protocol/task.ts';
import { type Database, newId } from '../../store/database.ts';
import { nextPosition } from '../../store/tables/tasks.ts';
import type { MessageContent } from '../llm/parts.ts';
import { formatDateNote } from './date-note.ts';
import { ReplyDraft } from './draft.ts';

export interface StoredMessage extends Message {
  /** What the model is sent. It is null for a message that only the user sees. */
  content: MessageContent;
  model: string | null;
}

type Row = Message & { content: string | null; model: string | null };

interface Summary {
  through: number;
  text: string;
}

const COLUMNS = 'id, task, agent, position, role, text, state';
const SELECT_SENT_TO_MODEL =
  "SELECT * FROM messages WHERE task = ? AND agent = ? AND state = 'complete' AND content IS NOT NULL";

function fromRow(row: Row): StoredMessage {
  return { ...row, content: JSON.parse(row.content ?? 'null') };
}

/** Stores the messages of all tasks, and tells clients when they change. */
export class Chat {
  readonly #db: Database;
  /** Text that is still arriving and is not yet saved, by the id of its streaming message or running action. */
  readonly live = new Map<string, string>();

  constructor(db: Database) {
    this.#db = db;
  }

  /** Returns the messages as the user sees them. */
  list(task: string): Message[] {
    const rows = this.#db.all<Message>(`SELECT ${COLUMNS} FROM messages WHERE task = ? ORDER BY position`, task);
    return rows.map((row) => ({ ...row, text: this.live.get(row.id) ?? row.text })).filter(({ text }) => text !== '');
  }

  /**
   * Returns what one agent's model is sent: its latest summary, if any, and the messages that the summary does not
   * cover.
   */
  thread(task: string, agent: string): StoredMessage[] {
    const summary = this.#db.get<Row>(
      `${SELECT_SENT_TO_MODEL} AND role = 'summary' ORDER BY position DESC LIMIT 1`,
      task,
      agent,
    );
    const { through = 0, text = '' }: Partial<Summary> = JSON.parse(summary?.content ?? '{}');
    const rows = this.#db.all<Row>(
      `${SELECT_SENT_TO_MODEL} AND role != 'summary' AND position > ? ORDER BY position`,
      task,
      agent,
      through,
    );
    return [...(summary ? [{ ...summary, position: through, content: text }] : []), ...rows.map(fromRow)];
  }

  /** Returns the prompts that an agent has been given, up to a position. */
  listPrompts(task: string, agent: string, upTo: number): StoredMessage[] {
    const sql = `${SELECT_SENT_TO_MODEL} AND role = 'user' AND position <= ? ORDER BY position`;
    return this.#db.all<Row>(sql, task, agent, upTo).map(fromRow);
  }

  /**
   * Adds a prompt and returns its id. The model's copy ends with the date. The date goes here and not into the system
   * prompt, so that earlier requests stay unchanged for the provider's cache.
   */
  addPrompt(task: string, agent: string, text: string, state: 'queued' | 'complete', content: string = text): string {
    return this.#insert({ task, agent, role: 'user', text, state }, `${content}\n\n${formatDateNote()}`, null);
  }

  /** Appends a note to the model's copy of the user's latest prompt, unless the model has already answered it. */
  addToRequest(task: string, note: string): void {
    const request = this.unansweredRequest(task);
    if (request)
      this.#db.run(
        'UPDATE messages SET content = ? WHERE id = ?',
        JSON.stringify(`${request.content}\n\n[Guesthouse] ${note}`),
        request.id,
      );
  }

  unansweredRequest(task: string): StoredMessage | null {
    const last = this.#db.get<Row>(
      `${SELECT_SENT_TO_MODEL} AND role IN ('user', 'assistant') ORDER BY position DESC LIMIT 1`,
      task,
      MAIN_AGENT,
    );
    return last?.role === 'user' ? fromRow(last) : null;
  }

  /**
   * From now on the model is sent `content` in place of the messages up to the position `through`. Nothing is deleted,
   * so a rewind undoes the compaction.
   */
  addSummary(task: string, agent: string, text: string, content: string, through: number): void {
    this.#insert({ task, agent, role: 'summary', text, state: 'complete' }, { through, text: content }, null);
  }

  /**
   * Forgets which model wrote an agent's replies, so that they are sent without signed reasoning from now on. Returns
   * false if that changes nothing.
   */
  forgetReplyModels(task: string, agent: string): boolean {
    const sql =
      'UPDATE messages SET model = NULL WHERE task = ? AND agent = ? AND model IS NOT NULL AND content IS NOT NULL';
    return this.#db.run(sql, task, agent) > 0;
  }

  /** Shows the user a notice. The model is sent `forModel`, if that is given. */
  addNotice(task: string, role: 'notice' | 'error', text: string, forModel: string | null = null): void {
    this.#insert(
      { task, agent: MAIN_AGENT, role, text, state: 'complete' },
      forModel && `[Guesthouse] ${forModel}`,
      null,
    );
  }

  /** Adds a note that only this agent's model sees. */
  tellAgent(task: string, agent: string, note: string): void {
    this.#insert({ task, agent, role: 'notice', text: '', state: 'complete' }, `[Guesthouse] ${note}`, null);
  }

  /** From now on, only the user sees this message. */
  hideFromModel(id: string): void {
    this.#db.run('UPDATE messages SET content = NULL WHERE id = ?', id);
  }

  hasQueued(task: string): boolean {
    return this.#db.get("SELECT 1 FROM messages WHERE task = ? AND state = 'queued'", task) !== undefined;
  }

  /** Queues a message again, so that the next turn reads it. */
  requeue(id: string): void {
    this.#db.run("UPDATE messages SET state = 'queued' WHERE id = ?", id);
  }

  /** Moves queued messages to the end of the conversation. */
  deliverQueued(task: string): void {
    if (!this.hasQueued(task)) return;
    this.#db.transaction(() => {
      for (const { id } of this.#db.all<Message>(
        "SELECT id FROM messages WHERE task = ? AND state = 'queued' ORDER BY position",
        task,
      )) {
        this.#db.run(
          "UPDATE messages SET state = 'complete', position = ? WHERE id = ?",
          nextPosition(this.#db, task),
          id,
        );
        this.#emitUpdate(id);
      }
    });
  }

  /** Returns the main agent's last reply, or '' if the user has written since, or a request is still queued. */
  lastReply(task: string): string {
    if (this.#db.get("SELECT 1 FROM messages WHERE task = ? AND state = 'queued' AND content IS NOT NULL", task))
      return '';
    const sql = `SELECT role, text FROM messages WHERE task = ? AND agent = ? AND state = 'complete'
      AND role IN ('user', 'assistant') AND text != '' ORDER BY position DESC LIMIT 1`;
    const last = this.#db.get<Message>(sql, task, MAIN_AGENT);
    return last?.role === 'assistant' ? last.text : '';
  }

  /** Returns the position of the user's last message that is not queued. */
  lastRequestAt(task: string): number {
    const sql = `${SELECT_SENT_TO_MODEL} AND role = 'user' ORDER BY position DESC LIMIT 1`;
    return this.#db.get<Row>(sql, task, MAIN_AGENT)?.position ?? 0;
  }

  /** Returns the id of the user's latest message that is not waiting in the queue. */
  lastRequestId(task: string): string | null {
    const sql = `SELECT id FROM messages WHERE task = ? AND role = 'user' AND state = 'complete'
      ORDER BY position DESC LIMIT 1`;
    return this.#db.value<string>(sql, task) ?? null;
  }

  /** Returns the position of any agent's latest message in one of these roles, or 0. */
  lastPosition(task: string, roles: readonly Message['role'][]): number {
    const sql = `SELECT max(position) FROM messages
      WHERE task = ? AND role IN (SELECT value FROM json_each(?))`;
    return this.#db.value(sql, task, JSON.stringify(roles)) ?? 0;
  }

  /** Returns what the user and the agents have said, latest first. */
  listSpokenTexts(task: string): string[] {
    const sql = "SELECT text FROM messages WHERE task = ? AND role IN ('user', 'assistant') ORDER BY position DESC";
    return this.#db.all<Message>(sql, task).map(({ text }) => text);
  }

  /** Moves the messages after a position to another owner: to the trash for a rewind, or back to undo the rewind. */
  reassign(from: string, to: string, after: number): void {
    this.#db.run('UPDATE messages SET task = ? WHERE task = ? AND position > ?', to, from, after);
  }

  /** Shows clients a running action's output so far. Null means that the action has ended. */
  showOutput(task: string, id: string, output: string | null): void {
    if (output === null) return void this.live.delete(id);
    this.live.set(id, output);
    this.#db.emit({ type: 'action/output', task, id, output });
  }

  firstPromptAfter(task: string, position: number): string {
    const sql =
      "SELECT text FROM messages WHERE task = ? AND agent = ? AND role = 'user' AND position > ? ORDER BY position LIMIT 1";
    return this.#db.get<Message>(sql, task, MAIN_AGENT, position)?.text ?? '';
  }

  startDraft(task: string, agent: string, model: string): ReplyDraft {
    // Tokens that arrive together go to clients as one event. A fast server would otherwise fill their sockets.
    const unsent = new Map<string, { text: string; more: string }>();
    const send = (): void => {
      for (const [id, { text, more }] of unsent) {
        this.live.set(id, text);
        this.#db.emit({ type: 'message/appended', task, id, text: more });
      }
      unsent.clear();
    };
    return new ReplyDraft({
      start: (role, text) => this.#insert({ task, agent, role, text, state: 'streaming' }, null, model),
      extend: (id, text, more) => {
        if (unsent.size === 0) setImmediate(send);
        unsent.set(id, { text, more: (unsent.get(id)?.more ?? '') + more });
      },
      complete: (id, text, content) => {
        unsent.delete(id);
        this.live.delete(id);
        const json = content && JSON.stringify(content);
        this.#db.run("UPDATE messages SET text = ?, state = 'complete', content = ? WHERE id = ?", text, json, id);
        this.#emitUpdate(id);
      },
      remove: (id) => {
        unsent.delete(id);
        this.live.delete(id);
        this.remove(id);
      },
    });
  }

  remove(id: string): void {
    const message = this.#db.get<Message>(`DELETE FROM messages WHERE id = ? RETURNING ${COLUMNS}`, id);
    // Clients hide a message that has no text.
    if (message) this.#db.emit({ type: 'message/updated', message: { ...message, text: '', state: 'complete' } });
  }

  /** Deletes the replies that were still streaming when the engine last stopped. */
  dropDrafts(): void {
    this.#db.run("DELETE FROM messages WHERE state = 'streaming'");
  }

  #insert(message: Omit<Message, 'id' | 'position'>, content: string | Summary | null, model: string | null): string {
    const id = newId('m');
    const { task, agent, role, text, state } = message;
    this.#db.transaction(() => {
      const json = content === null ? null : JSON.stringify(content);
      this.#db.run(
        'INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)',
        id,
        task,
        agent,
        nextPosition(this.#db, task),
        role,
        text,
        state,
        json,
        model,
      );
      this.#emitUpdate(id);
    });
    return id;
  }

  #emitUpdate(id: string): void {
    const message = this.#db.get<Message>(`SELECT ${COLUMNS} FROM messages WHERE id = ?`, id);
    if (message?.text) this.#db.emit({ type: 'message/updated', message: { ...message } });
  }
}
