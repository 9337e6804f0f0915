import type { ReactElement } from 'react';
import { ActionRow } from './ActionRow.tsx';
import { MessageRow } from './MessageRow.tsx';
import { isMessage, type Timeline } from './timeline.ts';

/** One agent's part of the conversation, with each subagent's nested in the action that started it. */
export function Items({ timeline, agent }: { timeline: Timeline; agent: string }): ReactElement {
  return (
    <>
      {timeline.get(agent)?.map((item) => {
        if (isMessage(item)) return <MessageRow key={item.id} message={item} />;
        const nested = timeline.get(item.id);
        return (
          <ActionRow key={item.id} action={item} subagent={nested?.find((inner) => 'agentName' in inner)?.agentName}>
            {nested ? <Items timeline={timeline} agent={item.id} /> : undefined}
          </ActionRow>
        );
      })}
    </>
  );
}
