import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { startStrictProvider } from '../../../../e2e/support/strict/server.ts';
import { Gate } from '../../gate/gate.ts';
import { Secrets } from '../../store/secrets/secrets.ts';
import { nextPosition } from '../../store/tables/tasks.ts';
import { openTestDatabase } from '../../store/testing/database.ts';
import { Chat } from '../history/chat.ts';
import { getTaskUsage } from '../history/usage.ts';
import { Models } from '../llm/models.ts';
import { runTurn } from '../loop/loop.ts';
import { McpServers } from '../tools/mcp/servers.ts';
import { WebSearch } from '../tools/web-search/web-search.ts';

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
export async function openHarness(model, options = {}) {
  const strict = await startStrictProvider(options);
  const folder = mkdtempSync(join(tmpdir(), 'guesthouse-harness-'));
  let abort = new AbortController();
  const harness = {
    strict,
    model,
    variables: strict.env,
    setting: { mode: 'sandbox', roots: [], cwd: '/home/agent' },
    retryTiming: { backoffMs: 1 },
    guides: [],
    skills: [],
    outcome: (command) => ({ state: 'done', output: `Output of ${command}` }),
    /** The commands that ran, and each wait that the user was shown. */
    ran: [],
    waits: [],
    onWait: () => {},
    turn: 0,
    secrets: new Secrets(join(folder, 'secrets.json')),

    /** Rebuilds all services on the same database, as a new engine would. */
    restart() {
      harness.db?.close();
      harness.db = openTestDatabase(join(folder, 'test.db'));
      harness.db.run('PRAGMA synchronous = OFF');
      harness.gate = new Gate(harness.db, () => harness.setting);
      harness.servers = new McpServers(harness.db, harness.secrets, harness.gate);
      harness.search = new WebSearch(harness.db, harness.secrets, harness.gate);
      harness.chat = new Chat(harness.db);
      harness.models = new Models(harness.db, harness.secrets, options.providers);
    },

    /** Runs a turn. `onSaved` gets the id of its message. */
    send(prompt, onSaved = (_message) => {}) {
      harness.turn = harness.position();
      onSaved(harness.chat.addPrompt('t', 'main', prompt, 'complete'));
      return harness.resume();
    },

    /** Continues a paused turn. */
    continue() {
      harness.turn = nextPosition(harness.db, 't');
      return harness.resume();
    },

    /** Treats a change of `model` as the user's choice of a new model for the task. */
    resolve(waiting?) {
      if (harness.db.run("UPDATE tasks SET model = ?1 WHERE id = 't' AND model IS NOT ?1", harness.model))
        harness.models.destinations.set('t', null);
      return harness.models.resolve('t', harness.model, harness.variables, waiting);
    },

    /** Chooses another model while a turn runs. */
    switchModel(model) {
      harness.model = model;
      harness.db.run("UPDATE tasks SET model = ? WHERE id = 't'", model);
      harness.models.destinations.set('t', null);
      harness.db.emit({ type: 'model/updated' });
    },

    resume() {
      abort = new AbortController();
      const { db, chat, gate } = harness;
      const { signal } = abort;
      const run = async ({ arguments: { command } }) => {
        harness.ran.push(command);
        return harness.outcome(command);
      };
      const services = {
        ...{ db, chat, gate, servers: harness.servers, retryTiming: harness.retryTiming },
        search: harness.search,
        resolveModel: () =>
          harness.resolve({ signal, progress: () => {}, notify: (text) => chat.addNotice('t', 'notice', text) }),
      };
      const turn = {
        task: 't',
        position: harness.turn,
        variables: () => harness.variables,
        describeFolders: () => ({ unavailable: [], guides: harness.guides, skills: harness.skills }),
        onUsage: () => {},
        onPause: () => {},
        waitForHosts: async () => false,
        onWait(_agent, wait) {
          if (!wait) return;
          harness.waits.push(wait);
          harness.onWait(wait);
        },
        async openToolContext() {
          const next = gate.actions.listOpen('t').find(({ tool, state }) => tool === 'bash' && state === 'approved');
          if (next) await gate.runWhenApproved(next.id, { run }, signal);
        },
      };
      return runTurn(services, turn, signal);
    },
    abort: (reason = new Error('Stopped')) => abort.abort(reason),
    until: (check) => harness.db.waitUntil(() => check() || undefined, new AbortController().signal),
    pending: () => harness.until(() => harness.gate.actions.listOpen('t').find(({ state }) => state === 'pending')),
    approve: ({ id, fingerprint }) => harness.gate.decide({ id, fingerprint, decision: 'approve' }, 'app'),
    position: () => harness.db.get('SELECT position FROM tasks').position,
    shown: (role) =>
      harness.chat
        .list('t')
        .filter((message) => message.role === role)
        .map(({ text }) => text),
    usage: () => getTaskUsage(harness.db, 't'),
    last: () => strict.requests.at(-1),
  };
  harness.restart();
  harness.db.run("INSERT INTO projects VALUES ('p', '[]')");
  harness.db.run("INSERT INTO tasks (id, project, mode, isolation, created_at) VALUES ('t', 'p', 'sandbox', 'vm', 0)");
  onTestFinished(async () => {
    await strict.stop();
    harness.db.close();
    rmSync(folder, { recursive: true });
  });
  return harness;
}
