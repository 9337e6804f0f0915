import { WarningNote } from '../../ui/Callout.tsx';
import './branch.css';
import { ExternalLink, GitBranch, Upload } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Repository, TaskBranch } from '../../../electron/protocol/git.ts';
import type { Task } from '../../../electron/protocol/task.ts';
import { escapeLine } from '../../../electron/protocol/text/hidden-characters.ts';
import { toast } from '../../app/Toast.tsx';
import { call } from '../../engine/connection.ts';
import { bridge } from '../../engine/transport.ts';
import { useMutation } from '../../engine/useMutation.ts';
import { Button } from '../../ui/Button.tsx';
import { Callout, ErrorNote } from '../../ui/Callout.tsx';
import { Spinner } from '../../ui/Spinner.tsx';
import { UntrustedLine } from '../../ui/UntrustedText.tsx';
import { Commits } from './Commits.tsx';
import { PushDialog } from './PushDialog.tsx';
import { TakeBranchDialog } from './TakeBranchDialog.tsx';

function describeBranchStatus({ upToDate, pushed }: TaskBranch): string {
  const work = upToDate ? 'is up to date' : "lacks the task's latest work";
  if (!pushed) return `${work}.`;
  return `${work}, and ${pushed.upToDate ? 'is pushed' : 'has moved since it was pushed'} to ${escapeLine(pushed.remote)}.`;
}

function PullRequestLink({ task, folder, url }: { task: string; folder: string; url: string }): ReactElement {
  const label = 'Open a pull request';
  if (!bridge) {
    return (
      <a className="button" href={url} title={url} target="_blank" rel="noreferrer">
        <ExternalLink />
        {label}
      </a>
    );
  }
  const open = async (): Promise<void> => {
    const problem = await bridge?.openPullRequest(task, folder);
    if (problem) toast(problem);
  };
  return (
    <Button icon={ExternalLink} title={url} singleClick onClick={open}>
      {label}
    </Button>
  );
}

interface Props {
  task: Task;
  repository: Repository;
}

/** For a folder in a git repository, shows the task's commits and offers to take its work as a branch and push it. */
export function RepositoryPanel({ task, repository }: Props): ReactElement {
  const { folder, lists, branch, problem } = repository;
  const [dialog, setDialog] = useState<{ kind: 'take'; from?: string } | { kind: 'push' } | null>(null);
  const [notes, setNotes] = useState<string[]>([]);
  const { busy, error, run } = useMutation(toast);
  const ofFolder = task.folders.length > 1 ? `${escapeLine(folder)} ` : '';

  async function take(name?: string, from?: string): Promise<void> {
    setNotes([]);
    setNotes((await call('changes/branch', { task: task.id, folder, name, from })).notes);
  }

  function open(next: typeof dialog): void {
    // Going through `run` clears the previous error.
    run(async () => setDialog(next));
  }

  return (
    <section className="repository stack small" aria-label={`Git in ${escapeLine(folder)}`}>
      <WarningNote warning={problem} />
      {branch && (
        <Callout tone={branch.upToDate ? 'good' : 'muted'}>
          The branch <UntrustedLine text={branch.name} /> {ofFolder && `in ${ofFolder}`}
          {describeBranchStatus(branch)}
        </Callout>
      )}
      {notes.map((note) => (
        <WarningNote key={note} warning={note} />
      ))}
      <div className="row wrap">
        {branch && !branch.upToDate && (
          <Button icon={GitBranch} disabled={busy} singleClick onClick={() => run(take)}>
            Update the branch
          </Button>
        )}
        {branch && !branch.pushed?.upToDate && (
          <Button icon={Upload} onClick={() => open({ kind: 'push' })}>
            Push…
          </Button>
        )}
        {branch?.pushed?.url && <PullRequestLink task={task.id} folder={folder} url={branch.pushed.url} />}
        <Button
          className="shrinks"
          variant={branch ? 'quiet' : 'plain'}
          icon={branch ? undefined : GitBranch}
          onClick={() => open({ kind: 'take' })}
        >
          <span className="clip">{branch ? 'Take under another name…' : `Take ${ofFolder}as a branch…`}</span>
        </Button>
        {busy && <Spinner />}
      </div>
      <ErrorNote error={error} />
      {lists.map((list) => (
        <Commits
          key={`${list.submodule} ${list.branch}`}
          list={list}
          folder={task.folders.length > 1 ? folder : null}
          onTake={
            list.checkedOut || list.submodule ? null : () => open({ kind: 'take', from: list.branch ?? undefined })
          }
        />
      ))}
      {dialog?.kind === 'take' && (
        <TakeBranchDialog
          repository={repository}
          from={dialog.from}
          onTake={(name) => take(name, dialog.from)}
          onClose={() => setDialog(null)}
        />
      )}
      {dialog?.kind === 'push' && branch && (
        <PushDialog task={task.id} folder={folder} branch={branch.name} onClose={() => setDialog(null)} />
      )}
    </section>
  );
}
