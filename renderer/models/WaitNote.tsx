import { type ReactElement, useEffect, useState } from 'react';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { formatWaitTime, type ModelWait } from '../../electron/protocol/usage.ts';
import { Callout } from '../ui/Callout.tsx';
import { Progress } from '../ui/Spinner.tsx';

/** Shows the time until a moment, or since it. */
function Timer(moment: { until: number } | { since: number }): ReactElement {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return <span aria-live="off">{formatWaitTime('until' in moment ? moment.until - now : now - moment.since)}</span>;
}

export function WaitNote({ wait: { text, retryAt, silence } }: { wait: ModelWait }): ReactElement {
  if (retryAt === null)
    return (
      <div className="activity">
        <Progress>{escapeLine(text)}…</Progress>
        {silence && (
          <p className="small muted">
            Nothing has come for <Timer since={silence.since} />. It has up to <Timer until={silence.until} /> more. You
            can also stop, or choose another model.
          </p>
        )}
      </div>
    );
  return (
    <div role="status">
      <Callout tone="warn">
        {escapeLine(text)} in <Timer key={retryAt} until={retryAt} />. You can also stop, or choose another model.
      </Callout>
    </div>
  );
}
