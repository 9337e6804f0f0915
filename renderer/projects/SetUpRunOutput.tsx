import { type ReactElement, useEffect, useRef } from 'react';
import type { SetUpRun } from '../../electron/protocol/maintenance.ts';
import { escapeHidden, escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { ApprovalCards, useApprovals } from '../approvals/ApprovalCards.tsx';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { usePolling, useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { OutputBox } from '../ui/CodeBox.tsx';
import { Progress } from '../ui/Spinner.tsx';

const POLL_MS = 500;
const TONES = { done: 'good', failed: 'bad', stopped: 'warn' } as const;

/** The cards are far down a long page, so each is scrolled into view when its turn comes, unless the user is typing. */
function SetUpCards({ task }: { task: string }): ReactElement | null {
  const approvals = useApprovals(task);
  const first = approvals[0]?.id;
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (first && !document.activeElement?.matches('textarea'))
      ref.current?.querySelector('.card')?.scrollIntoView({ block: 'nearest' });
  }, [first]);
  if (!first) return null;
  return (
    <div ref={ref}>
      <ApprovalCards approvals={approvals} />
    </div>
  );
}

/** Shows the state, the waiting cards and the output of a run of the set-up script. */
export function SetUpRunOutput({ project, run: listed }: { project: string; run: SetUpRun }): ReactElement {
  const query = useQuery('project/output', { project, isolation: listed.isolation, from: 0 });
  const { data } = query;
  const stopping = useMutation();
  const { state, detail } = data?.run ?? listed;

  usePolling(query, POLL_MS, state === 'running');

  return (
    <>
      {state === 'running' ? (
        <div className="row">
          <div className="grow">
            <Progress>{stopping.busy ? 'Stopping…' : escapeLine(detail)}</Progress>
          </div>
          <Button
            className="small"
            disabled={stopping.busy}
            onClick={() => stopping.run(() => call('project/stop', { project }))}
          >
            Stop
          </Button>
        </div>
      ) : (
        <Callout tone={TONES[state]}>{escapeHidden(detail)}</Callout>
      )}
      <SetUpCards task={listed.task} />
      {data?.output && (
        <OutputBox label="Output of the set-up script">
          {escapeHidden((data.missed > 0 ? '[Earlier output is left out.]\n' : '') + data.output)}
        </OutputBox>
      )}
      <ErrorNote error={stopping.error} />
    </>
  );
}
