import { join } from 'node:path';
import { McpServers } from '../../agent/tools/mcp/servers.ts';
import { Gate } from '../../gate/gate.ts';
import { Egress } from '../../network/egress.ts';
import { Routes } from '../../network/routes/routes.ts';
import { Database } from '../../store/database.ts';
import { Secrets } from '../../store/secrets/secrets.ts';

/** The real gate, database, routes and egress. Only the guest is a stand-in: a pair of streams for each connection. */
export async function startEngine(home, ids, packageSources) {
  const db = new Database(join(home, 'guesthouse.db'));
  db.execute('PRAGMA synchronous = OFF');
  const gate = new Gate(db, (id) => ({ ...db.get('SELECT mode FROM tasks WHERE id = ?', id), roots: [], cwd: '/' }));
  const secrets = new Secrets(join(home, 'secrets.json'));
  const ended = Promise.withResolvers();
  const quiet = { onWaiting() {}, onNotice() {} };
  const tasks = await Promise.all(
    ids.map(async (id) => {
      const egress = new Egress({ task: id, db, gate, secrets, ownPorts: new Set(), approvalTimeoutMs: 0, ...quiet });
      const listeners = new Map();
      await egress.serve({
        ...{ isAlive: true, ended: ended.promise, layout: { setRoutes: async () => {} } },
        packageSources,
        listen: async (port, listener) => listeners.set(port, listener) && { [Symbol.dispose]() {} },
        findCommandByPort: async () => null,
        openPortWatch: () => new Promise(() => {}),
      });
      return { id, egress, listeners, publish() {} };
    }),
  );
  const setMode = ({ task, mode }) =>
    gate.changePolicy(() => db.run('UPDATE tasks SET mode = ? WHERE id = ?', mode, task));
  return {
    ...{ db, gate, routes: new Routes({ db, gate, secrets }), servers: new McpServers(db, secrets, gate) },
    tasks: { all: () => tasks, get: (id) => tasks.find((task) => task.id === id), configure: setMode },
    async stop() {
      ended.resolve();
      for (let round = 0; round < 3; round++) await new Promise(setImmediate);
      for (const { egress } of tasks) egress.traffic.save();
      db.close();
    },
  };
}
