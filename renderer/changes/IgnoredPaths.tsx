import { type ReactElement, useState } from 'react';
import type { HeldPath } from '../../electron/protocol/changes.ts';
import { plural } from '../../electron/protocol/format.ts';
import type { Result } from '../../electron/protocol/methods.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { Disclosure } from '../ui/Disclosure.tsx';
import { LineForm } from '../ui/LineForm.tsx';
import { Progress } from '../ui/Spinner.tsx';
import { PathList } from './PathList.tsx';

type Pulled = Result<'changes/pull'>;

function PullNote({ result: { pulled, held } }: { result: Pulled }): ReactElement {
  const summary = `Added ${plural(pulled.length, 'file')} to the changes.`;
  if (held.length === 0) return <Callout tone="good">{summary}</Callout>;
  return (
    <Callout tone="warn">
      <p role="status">
        {pulled.length > 0 && `${summary} `}
        {plural(held.length, 'path stays', 'paths stay')} in the sandbox:
      </p>
      <PathList paths={held} />
    </Callout>
  );
}

/** Lists what the agent created at ignored paths, and lets the user add such files to the changes. */
export function IgnoredPaths({
  task,
  left,
  onPulled,
}: {
  task: Task;
  left: HeldPath[];
  onPulled(): void;
}): ReactElement {
  const { busy, error, run } = useMutation();
  const [result, setResult] = useState<Pulled | null>(null);
  const prefix = task.folders.length > 1 ? `${escapeLine(task.folders[0]?.name ?? '')}/` : '';

  async function pull(name: string): Promise<void> {
    setResult(null);
    const answer = await call('changes/pull', { task: task.id, name }).finally(onPulled);
    if (answer.pulled.length + answer.held.length === 0) {
      throw new Error(
        `No file at "${escapeLine(name)}" can be added. Check the path, or look for it among the changes.`,
      );
    }
    setResult(answer);
  }

  return (
    <Disclosure
      summary={left.length > 0 ? `${plural(left.length, 'path')} left in the sandbox` : 'Get a file from the sandbox'}
    >
      <p className="small muted">What the agent makes at an ignored path is not a change until you add it.</p>
      {left.length > 0 && (
        <PathList
          paths={left}
          control={({ path }) => (
            <Button
              className="small"
              aria-label={`Add to changes: ${escapeLine(path)}`}
              singleClick
              disabled={busy}
              onClick={() => run(() => pull(path))}
            >
              Add to changes
            </Button>
          )}
        />
      )}
      <LineForm
        label="Path in the sandbox"
        placeholder={`${prefix}dist/report.pdf`}
        verb="Add to changes"
        busy={busy}
        onSubmit={(name, clear) => run(() => pull(name).then(clear))}
      />
      {busy && <Progress>Getting it from the sandbox…</Progress>}
      <ErrorNote error={error} />
      {result && <PullNote result={result} />}
    </Disclosure>
  );
}
