import type { ReactElement } from 'react';
import { useQuery } from '../engine/useQuery.ts';
import { CodeBox } from '../ui/CodeBox.tsx';
import { Disclosure } from '../ui/Disclosure.tsx';

/** Shows what the model got in place of a slash command. A message that only looks like one has nothing to show. */
export function CommandExpansion({ message }: { message: string }): ReactElement | null {
  const text = useQuery('command/expansion', { message }).data?.text;
  if (!text) return null;
  return (
    <Disclosure summary="What the agent was sent">
      <CodeBox label="What the agent was sent" text={text} />
    </Disclosure>
  );
}
