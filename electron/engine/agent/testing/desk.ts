import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { startStrict } from '../../../../e2e/support/strict/server.ts';
import { Gate } from '../../gate/gate.ts';
import { Database } from '../../store/database.ts';
import { Secrets } from '../../store/secrets.ts';
import { nextPosition } from '../../store/tables/tasks.ts';
import { Chat } from '../chat.ts';
import { runTurn } from '../loop.ts';
import { Servers } from '../mcp/servers.ts';
import { Models } from '../models.ts';
import { usageOf } from '../usage.ts';

export const call = (name, args, id?) => ({
  name,
  arguments: typeof args === 'string' ? args : JSON.stringify(args),
  id,
});
export const bash = (command, id?) => call('bash', { command }, id);
export const runs = (...commands) => ({
  reasoning: `I should run ${commands}.`,
  calls: commands.map((each) => bash(each)),
});

export const resultsIn = ({ turns }) => turns.flatMap(({ results }) => results.map(({ text }) => text));

/**
 * Sets up the agent loop with a real database, gate and provider clients, against the strict mock server. There is no
 * sandbox: a command that the gate lets through ends as `outcome` says.
 */
export async function openDesk(model, options = {}) {
  const strict = await startStrict(options);
  const folder = mkdtempSync(join(tmpdir(), 'guesthouse-desk-'));
  let abort = new AbortController();
  const desk = {
    strict,
    model,
    variables: strict.env,
    setting: { mode: 'sandbox', roots: [], cwd: '/home/agent' },
    pace: { backoffMs: 1 },
    outcome: (command) => ({ state: 'done', output: `Output of ${command}` }),
    /** The commands that ran, and each wait that the user was shown. */
    ran: [],
    waits: [],
    onWait: () => {},
    turn: 0,
    secrets: new Secrets(join(folder, 'secrets.json')),

    /** Rebuilds all services on the same database, as a new engine would. */
    restart() {
      desk.db?.close();
      desk.db = new Database(join(folder, 'test.db'));
      desk.db.run('PRAGMA synchronous = OFF');
      desk.gate = new Gate(desk.db, () => desk.setting);
      desk.servers = new Servers(desk.db, desk.secrets, desk.gate);
      desk.chat = new Chat(desk.db);
      desk.models = new Models(desk.db, desk.secrets, options.providers);
    },

    /** Runs a turn. `onSaved` gets the id of its message. */
    send(prompt, onSaved = (_message) => {}) {
      desk.turn = desk.position();
      onSaved(desk.chat.addPrompt('t', 'main', prompt, 'complete'));
      return desk.resume();
    },

    /** Continues a paused turn. */
    continue() {
      desk.turn = nextPosition(desk.db, 't');
      return desk.resume();
    },

    /** Treats a change of `model` as the user's choice of a new model for the task. */
    resolve(waiting?) {
      if (desk.db.run("UPDATE tasks SET model = ?1 WHERE id = 't' AND model IS NOT ?1", desk.model))
        desk.models.destinations.set('t', null);
      return desk.models.resolve('t', desk.model, desk.variables, waiting);
    },

    resume() {
      abort = new AbortController();
      const { db, chat, gate } = desk;
      const { signal } = abort;
      const run = async ({ arguments: { command } }) => {
        desk.ran.push(command);
        return desk.outcome(command);
      };
      const services = {
        ...{ db, chat, gate, servers: desk.servers, retryTiming: desk.pace },
        resolveModel: () => desk.resolve({ signal, progress: () => {} }),
      };
      const turn = {
        task: 't',
        position: desk.turn,
        variables: () => desk.variables,
        surroundings: () => ({ unavailable: [], guides: [], skills: [] }),
        onUsage: () => {},
        onPause: () => {},
        onWait(_agent, wait) {
          if (!wait) return;
          desk.waits.push(wait);
          desk.onWait(wait);
        },
        async openToolContext() {
          const next = gate.actions.open('t').find(({ tool, state }) => tool === 'bash' && state === 'approved');
          if (next) await gate.carryOut(next.id, { run }, signal);
        },
      };
      return runTurn(services, turn, signal);
    },
    abort: (reason = new Error('Stopped')) => abort.abort(reason),
    until: (check) => desk.db.until(() => check() || undefined, new AbortController().signal),
    pending: () => desk.until(() => desk.gate.actions.open('t').find(({ state }) => state === 'pending')),
    approve: ({ id, fingerprint }) => desk.gate.decide({ id, fingerprint, decision: 'approve' }, 'app'),
    position: () => desk.db.get('SELECT position FROM tasks').position,
    shown: (role) =>
      desk.chat
        .list('t')
        .filter((message) => message.role === role)
        .map(({ text }) => text),
    usage: () => usageOf(desk.db, 't'),
    last: () => strict.requests.at(-1),
  };
  desk.restart();
  desk.db.run("INSERT INTO projects VALUES ('p', '[]')");
  desk.db.run("INSERT INTO tasks (id, project, mode, isolation, created_at) VALUES ('t', 'p', 'sandbox', 'vm', 0)");
  onTestFinished(async () => {
    await strict.stop();
    desk.db.close();
    rmSync(folder, { recursive: true });
  });
  return desk;
}
