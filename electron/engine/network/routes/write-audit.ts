import type { IncomingMessage } from 'node:http';
import type { Route } from '../../../protocol/network.ts';
import type { Audit } from '../../gate/audit.ts';
import { GATE_ACTOR } from '../../gate/gate.ts';

/** Without this limit, a guest could fill the disk through the audit log. */
const MAX_AUDITED_WRITES = 1000;
const MAX_AUDITED_PATH_LENGTH = 300;

/** Records in the audit log the requests with which one task may have changed something through a route. */
export class RouteWriteAudit {
  readonly #audit: Audit;
  readonly #task: string;
  readonly #recorded = new Set<string>();

  constructor(audit: Audit, task: string) {
    this.#audit = audit;
    this.#task = task;
  }

  /** Records each method and path once. The query string is left out, because it may hold anything. */
  record(route: Route, { method, url = '' }: IncomingMessage): void {
    const request = `${method} ${url.replace(/\?.*/, '').slice(0, MAX_AUDITED_PATH_LENGTH)}`;
    const key = `${route.id} ${request}`;
    if (this.#recorded.has(key) || this.#recorded.size > MAX_AUDITED_WRITES) return;
    const last = this.#recorded.size === MAX_AUDITED_WRITES && {
      note: 'Further requests of this task are only counted.',
    };
    const detail = { change: 'used', id: route.id, name: route.name, request, ...last };
    this.#audit.append({ task: this.#task, action: null, event: 'route', actor: GATE_ACTOR, tool: null, detail });
    this.#recorded.add(key);
  }
}
