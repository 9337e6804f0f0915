import { Gauge, Globe } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Action, Rule } from '../../electron/protocol/gate.ts';
import { ISOLATIONS, summaryOf } from '../../electron/protocol/isolation.ts';
import { MODES } from '../../electron/protocol/modes.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { useEngine, useOverview } from '../engine/store.ts';
import { useQuery } from '../engine/useQuery.ts';
import { IsolationDialog } from '../isolation/IsolationDialog.tsx';
import { ISOLATION_ICONS } from '../isolation/icons.ts';
import { Spinner } from '../kit/Spinner.tsx';
import { count } from '../kit/words.ts';
import { NetworkDialog } from '../network/NetworkDialog.tsx';
import { JobsStatus } from '../terminal/JobsStatus.tsx';

function isolationOf({ isolation, sandbox }: Task, online: boolean): string {
  const name = ISOLATIONS[isolation].label;
  if (isolation === 'none') return `${name}: commands run as you, with no isolation`;
  if (!online) return `${name}: state unknown`;
  if (sandbox.state === 'off') return `${name}: off, and starts when needed`;
  if (sandbox.state === 'starting') return `${name}: starting`;
  return isolation === 'fence' ? `${name}: ${sandbox.mechanism}` : (sandbox.mechanism ?? name);
}

/** What goes through without a question, leaving aside deny rules, so that it never says less than is open. */
function networkOf(task: Task, rules: readonly Rule[], actions: readonly Action[]): string {
  const granted = actions.filter(
    ({ kind, state, decidedBy }) => kind === 'network' && state === 'done' && decidedBy !== 'gate',
  );
  const inForce = ({ scope, project, task: id }: Rule): boolean =>
    scope === 'everywhere' || (scope === 'task' ? id === task.id : project === task.project);
  const allowed = (kind: Rule['kind']): string[] =>
    rules.flatMap((rule) => (rule.kind === kind && rule.effect === 'allow' && inForce(rule) ? rule.pattern : []));
  const tools = (start: string): string[] =>
    allowed('tool').filter(
      (each) => each.startsWith(start) || (each.endsWith('*') && start.startsWith(each.slice(0, -1))),
    );
  const hosts = new Set([
    ...allowed('host'),
    ...granted.flatMap(({ arguments: args }) => (args.packageSources || args.route ? [] : `${args.host}:${args.port}`)),
  ]);
  const routes = new Set([
    ...tools('route:'),
    ...granted.flatMap(({ arguments: args }) => (args.route ? `route:${args.route}` : [])),
  ]);
  const domains = [...hosts].filter((pattern) => pattern.startsWith('*')).length;
  const open = [
    (MODES[task.mode].runs.includes('packages') || granted.some((each) => each.arguments.packageSources)) &&
      'package sources',
    hosts.size > domains && count(hosts.size - domains, 'host'),
    domains > 0 && count(domains, 'domain'),
    routes.size > 0 &&
      ([...routes].some((each) => each.endsWith('*')) ? 'credential routes' : count(routes.size, 'credential route')),
    tools('mcp__').length > 0 && 'MCP tools',
  ].filter(Boolean);
  return `Network by approval: ${open.length > 0 ? open.join(', ') : 'nothing'} allowed`;
}

/** What protects the user's computer from this task, right now. It spans the window, so that no pane hides it. */
export function StatusBar({ task }: { task: Task }): ReactElement {
  const online = useEngine((state) => state.peer !== null);
  const rules = useQuery(
    'rule/list',
    {},
    useOverview(({ revisions }) => revisions.rules),
  ).data;
  const network = useEngine(({ thread }) =>
    rules && thread?.value?.task === task.id ? networkOf(task, rules, thread.value.actions) : 'Network by approval',
  );
  const [dialog, setDialog] = useState<'isolation' | 'network' | null>(null);
  const close = (): void => setDialog(null);
  const isFull = task.isolation === 'none';
  const Icon = ISOLATION_ICONS[task.isolation];
  return (
    <>
      <section className={`status-bar row wrap ${isFull ? 'full-access' : 'muted'}`} aria-label="Protection">
        <button
          type="button"
          className="row"
          title="See, test or change what the agent runs in"
          onClick={() => setDialog('isolation')}
        >
          {online && task.sandbox.state === 'starting' ? <Spinner /> : <Icon />}
          {isolationOf(task, online)}
        </button>
        <span className="row grow" title={summaryOf(task.mode, task.isolation)}>
          <Gauge />
          {MODES[task.mode].label}
        </span>
        <button
          type="button"
          className="network-status row"
          title="See what it has reached"
          onClick={() => setDialog('network')}
        >
          <Globe />
          {isFull ? 'Network not confined' : network}
        </button>
        <JobsStatus task={task} />
      </section>
      {dialog === 'isolation' && <IsolationDialog current={task.isolation} subject={task.id} onClose={close} />}
      {dialog === 'network' && <NetworkDialog task={task.id} isConfined={!isFull} onClose={close} />}
    </>
  );
}
