import { Fragment, type ReactElement, type ReactNode } from 'react';
import { ActionRow } from './ActionRow.tsx';
import { MessageRow } from './MessageRow.tsx';
import { type Item, isMessage, type Timeline } from './timeline.ts';

function Row({ timeline, item }: { timeline: Timeline; item: Item }): ReactElement {
  if (isMessage(item)) return <MessageRow message={item} />;
  const nested = timeline.get(item.id);
  return (
    <ActionRow action={item} subagent={nested?.find((inner) => 'agentName' in inner)?.agentName}>
      {nested ? <Items timeline={timeline} agent={item.id} /> : undefined}
    </ActionRow>
  );
}

interface Props {
  timeline: Timeline;
  agent: string;
  /** The index of the first item to show. */
  from?: number;
  /** What to show above an item. */
  before?(item: Item): ReactNode;
}

/** One agent's part of the conversation, with each subagent's nested in the action that started it. */
export function Items({ timeline, agent, from, before }: Props): ReactElement {
  return (
    <>
      {timeline
        .get(agent)
        ?.slice(from)
        .map((item) => (
          <Fragment key={item.id}>
            {before?.(item)}
            <Row timeline={timeline} item={item} />
          </Fragment>
        ))}
    </>
  );
}
