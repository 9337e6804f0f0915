import type { Gate } from '../../gate/gate.ts';
import { unlessAborted } from '../../sandbox/deadline.ts';
import type { Database } from '../../store/database.ts';
import type { Secrets } from '../../store/secrets.ts';
import type { Workbench } from '../tools/tool.ts';
import { Registry, type StoredServer } from './registry.ts';
import { Session } from './session.ts';

interface Open {
  task: string | null;
  server: StoredServer;
  session: Session;
}

/** The user's MCP servers, and the connections to them. Each task has its own, so that none sees another's state. */
export class Servers {
  readonly registry: Registry;
  /** By task, the notices that it has had since this engine started. */
  readonly #told = new Map<string, Set<string>>();
  #open: Open[] = [];

  constructor(db: Database, secrets: Secrets, gate: Gate) {
    this.registry = new Registry(db, secrets, gate);
    db.listen((event) => {
      if (event.type === 'task/removed') {
        this.#told.delete(event.task);
        void this.#close(({ task }) => task === event.task);
      }
      if (event.type !== 'mcp/updated') return;
      const isKept = ({ task, server }: Open): boolean => {
        const servers = task === null ? this.registry.all() : this.registry.of(task);
        const now = servers.find(({ revision }) => revision === server.revision);
        // A server that is off may still be tested.
        return now !== undefined && (now.enabled || !server.enabled);
      };
      void this.#close((open) => !isKept(open));
    });
  }

  /** The task's connection to a server, which is made if there is none. It may still be starting. */
  sessionFor(task: string | null, server: StoredServer, bench: Workbench | null): Session {
    const running = this.running(task, server);
    if (running) return running;
    const session = new Session({
      name: server.name,
      bench,
      unseal: () => this.registry.unseal(server),
      onCatalog: (catalog) => this.registry.remember(server, task, catalog),
      onProblem: (problem) => this.registry.remember(server, task, problem),
    });
    this.#open.push({ task, server, session });
    return session;
  }

  running(task: string | null, { revision }: StoredServer): Session | undefined {
    this.#open = this.#open.filter(({ session }) => session.isOpen);
    return this.#open.find((open) => open.task === task && open.server.revision === revision)?.session;
  }

  /** Starts a server anew, unless the task is using it now. What it says is remembered. */
  async test(task: string | null, server: StoredServer, bench: Workbench | null, signal: AbortSignal): Promise<void> {
    await this.#close((open) => open.task === task && open.server.id === server.id && open.session.isIdle);
    const session = this.sessionFor(task, server, bench);
    await unlessAborted(session.started, signal);
    if (task === null || !server.enabled) await session.close();
  }

  /** Ends a task's servers that no call is using. */
  rest(task: string): Promise<void> {
    return this.#close((open) => open.task === task && open.session.isIdle);
  }

  /** True the first time. */
  isNews(task: string, notice: string): boolean {
    const told = this.#told.get(task) ?? new Set();
    return !told.has(notice) && Boolean(this.#told.set(task, told.add(notice)));
  }

  async #close(which: (open: Open) => boolean): Promise<void> {
    await Promise.all(
      this.#open.filter((open) => open.session.isOpen && which(open)).map(({ session }) => session.close()),
    );
  }
}
