import { type ReactElement, useEffect, useRef, useState } from 'react';
import type { SetUpRun } from '../../electron/protocol/maintenance.ts';
import { escapeHidden, escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { ScrollBox } from '../ui/CodeBox.tsx';
import { Progress } from '../ui/Spinner.tsx';
import { useStickToBottom } from '../ui/useStickToBottom.ts';

const POLL_MS = 500;
const TONES = { done: 'good', failed: 'bad', stopped: 'warn' } as const;

function Output({ text }: { text: string }): ReactElement {
  const box = useRef<HTMLElement>(null);
  useStickToBottom(box);
  return (
    <ScrollBox ref={box} label="Output of the set-up script">
      <pre>{escapeHidden(text)}</pre>
    </ScrollBox>
  );
}

/** Shows the state and the output of a run of the set-up script. */
export function SetUpRunOutput({ project, run: listed }: { project: string; run: SetUpRun }): ReactElement {
  const [polls, setPolls] = useState(0);
  const { data, stale } = useQuery('project/output', { project, isolation: listed.isolation, from: 0 }, polls);
  const stopping = useMutation();
  const { state, detail } = data?.run ?? listed;

  useEffect(() => {
    if (state !== 'running' || stale) return;
    const timer = setTimeout(() => setPolls((last) => last + 1), POLL_MS);
    return () => clearTimeout(timer);
  }, [state, stale]);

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
      {data?.output && <Output text={(data.missed > 0 ? '[Earlier output is left out.]\n' : '') + data.output} />}
      <ErrorNote error={stopping.error} />
    </>
  );
}
