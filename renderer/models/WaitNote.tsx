import { type ReactElement, useEffect, useState } from 'react';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import type { ModelWait } from '../../electron/protocol/usage.ts';
import { Callout } from '../ui/Callout.tsx';
import { Progress } from '../ui/Spinner.tsx';

function Countdown({ to }: { to: number }): ReactElement {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const seconds = Math.max(1, Math.ceil((to - now) / 1000));
  return <span aria-live="off">{seconds > 90 ? `${Math.round(seconds / 60)} min` : `${seconds} s`}</span>;
}

export function WaitNote({ wait: { text, retryAt } }: { wait: ModelWait }): ReactElement {
  if (retryAt === null)
    return (
      <div className="activity">
        <Progress>{escapeLine(text)}…</Progress>
      </div>
    );
  return (
    <div role="status">
      <Callout tone="warn">
        {escapeLine(text)} in <Countdown key={retryAt} to={retryAt} />. You can also stop, or choose another model.
      </Callout>
    </div>
  );
}
