interface Proposed {
  kind: string;
  arguments: Record<string, unknown>;
}

/** In the order in which they are tried. */
const MAIN_ARGUMENTS = ['command', 'pattern', 'path', 'url', 'query', 'question', 'prompt', 'action', 'title'];
const MAX_SUBJECT_LENGTH = 120;

function findSubject({ kind, arguments: args }: Proposed): unknown {
  if (kind === 'network') return Array.isArray(args.hosts) ? args.hosts.join(', ') : `${args.host}:${args.port}`;
  if (kind === 'apply') return Array.isArray(args.changes) ? args.changes.map(({ name }) => name).join(', ') : '';
  return MAIN_ARGUMENTS.map((name) => args[name]).find((value) => value !== undefined && value !== null) ?? '';
}

/** Names what an action is about, such as its command, path or host. It may be cut short, and is not escaped. */
export function describeSubject(action: Proposed): string {
  const found = findSubject(action);
  // A refused call has the arguments that the model wrote, and an object among them may have no way to become text.
  const subject = typeof found === 'string' ? found : JSON.stringify(found);
  return subject.length > MAX_SUBJECT_LENGTH ? `${subject.slice(0, MAX_SUBJECT_LENGTH - 1)}…` : subject;
}
