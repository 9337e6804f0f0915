import { Fragment, type ReactElement, type ReactNode, useState } from 'react';
import { Button } from '../ui/Button.tsx';
import { ActionRow } from './ActionRow.tsx';
import { MessageRow } from './MessageRow.tsx';
import { isMessage, isRequestedSummary, type Timeline, type TimelineItem } from './timeline.ts';

const PAGE_SIZE = 30;

function Row({ timeline, item }: { timeline: Timeline; item: TimelineItem }): ReactElement {
  if (isMessage(item)) return <MessageRow message={item} isRequested={isRequestedSummary(timeline, item)} />;
  const nested = timeline.get(item.id);
  return (
    <ActionRow action={item} subagent={nested?.find((inner) => 'agentName' in inner)?.agentName}>
      {nested ? <SubagentItems timeline={timeline} agent={item.id} /> : undefined}
    </ActionRow>
  );
}

function SubagentItems({ timeline, agent }: Props): ReactElement {
  const [shown, setShown] = useState(PAGE_SIZE);
  const from = Math.max(0, (timeline.get(agent)?.length ?? 0) - shown);
  return (
    <>
      {from > 0 && (
        <Button variant="quiet" className="small" onClick={() => setShown(shown + PAGE_SIZE)}>
          Show earlier steps
        </Button>
      )}
      <TimelineItems timeline={timeline} agent={agent} from={from} />
    </>
  );
}

interface Props {
  timeline: Timeline;
  agent: string;
  /** Only the items from index `from` up to index `to` are shown. */
  from?: number;
  to?: number;
  /** Renders something above an item. */
  before?(item: TimelineItem): ReactNode;
}

/** Shows one agent's part of the conversation. A subagent's part is nested in the action that started it. */
export function TimelineItems({ timeline, agent, from, to, before }: Props): ReactElement {
  return (
    <>
      {timeline
        .get(agent)
        ?.slice(from, to)
        .map((item) => (
          <Fragment key={item.id}>
            {before?.(item)}
            <Row timeline={timeline} item={item} />
          </Fragment>
        ))}
    </>
  );
}
