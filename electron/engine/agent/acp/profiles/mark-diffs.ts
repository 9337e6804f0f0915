import type { Diff, ToolCall } from '../messages.ts';

/** Gives each diff of a call the kind that `getKind` returns for it, in place of any that the agent gave. */
export function markDiffs(call: ToolCall, getKind: (diff: Diff) => 'delete' | 'replace_all' | null): ToolCall {
  const content = call.content?.map((item) =>
    item.type === 'diff' ? { ...item, _meta: { kind: getKind(item) } } : item,
  );
  return { ...call, content };
}
