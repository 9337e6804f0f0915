import type { Effect, RuleKind } from '../../../../protocol/gate.ts';
import type { Mode } from '../../../../protocol/modes.ts';
import type { Policy, PolicyRoot, Subject } from '../../subject.ts';

export const APP: PolicyRoot = { name: 'app', path: '/home/ada/app', guestPath: '/work/app', readOnly: false };
export const LIB: PolicyRoot = { name: 'lib', path: 'C:\\Users\\Ada\\lib', guestPath: '/work/lib', readOnly: false };
export const DOCS: PolicyRoot = { name: 'docs', path: '/home/ada/docs', guestPath: '/work/docs', readOnly: true };

/** A rule in a test, such as `allow command npm test`. The text is also its id. */
export type RuleText = `${Effect} ${RuleKind} ${string}`;

export function makePolicy(mode: Mode, rules: readonly RuleText[] = [], roots: readonly PolicyRoot[] = [APP]): Policy {
  return {
    mode,
    roots,
    cwd: roots[0]?.guestPath ?? '/work/scratch',
    rules: rules.map((id) => {
      const [effect, kind, ...pattern] = id.split(' ');
      return { id, effect: effect as Effect, kind: kind as RuleKind, pattern: pattern.join(' ') };
    }),
  };
}

export function run(command: string): Subject {
  return { class: 'command', tool: 'bash', command };
}

export function edit(target: string): Subject {
  return { class: 'edit', tool: 'write_file', target };
}

export function read(target: string): Subject {
  return { class: 'read', tool: 'read_file', target };
}

export function mcpCall(tool: string, remote: boolean): Subject {
  const server = { name: 'crm', tool, remote, where: '' };
  return { class: 'server', tool: `mcp__crm__${tool}`, server, revision: '', digest: '' };
}

export function connect(host: string, port = 443, packageSource = false): Subject {
  return { class: 'network', host, port, packageSource };
}
