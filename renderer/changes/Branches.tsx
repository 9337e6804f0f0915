import { GitBranch } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Result } from '../../electron/protocol/methods.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { visibleLine } from '../../electron/protocol/visible.ts';
import { call } from '../engine/connection.ts';
import { Ask } from '../kit/Ask.tsx';
import { Button } from '../kit/Button.tsx';
import { Callout } from '../kit/Callout.tsx';
import { Name } from '../kit/Exact.tsx';

const SHORT_COMMIT = 8;

/** The other way for a task's work to leave the sandbox, in folders that are git repositories. */
export function Branches({ task, repositories }: { task: Task; repositories: string[] }): ReactElement {
  const [folder, setFolder] = useState<string | null>(null);
  const [taken, setTaken] = useState<Result<'changes/branch'> | null>(null);

  async function take(name: string): Promise<void> {
    setTaken(
      await call('changes/branch', { task: task.id, folder: folder ?? undefined, name: name.trim() || undefined }),
    );
  }

  return (
    <div className="stack small">
      <p className="muted">The agent's commits live only in the sandbox until you take them as a branch.</p>
      <div className="row wrap">
        {repositories.map((name) => (
          <Button key={name} className="shrinks" icon={GitBranch} onClick={() => setFolder(name)}>
            <span className="clip">Take {task.folders.length > 1 && `${visibleLine(name)} `}as a branch…</span>
          </Button>
        ))}
      </div>
      {taken && (
        <Callout tone="good">
          Made the branch <Name text={taken.branch} /> in <Name text={taken.folder} />, at commit{' '}
          <Name text={taken.commit.slice(0, SHORT_COMMIT)} />. No file there has changed.
        </Callout>
      )}
      {folder !== null && (
        <Ask
          title="Take as a branch"
          verb="Make the branch"
          label="Branch name (optional)"
          hint="Left empty, it is named after the task. An existing branch is never overwritten."
          onAnswer={take}
          onClose={() => setFolder(null)}
        >
          <p>
            The agent's commits, and a last one for what it has not committed, become a new branch in{' '}
            <Name text={folder} />. Your files and the branch that you are on stay as they are.
          </p>
        </Ask>
      )}
    </div>
  );
}
