import { type ReactElement, useId, useState } from 'react';
import { hasFullAccess, ISOLATIONS } from '../../electron/protocol/isolation.ts';
import { LIMITS } from '../../electron/protocol/limits.ts';
import type { Project, ProjectTemplate } from '../../electron/protocol/maintenance.ts';
import type { Isolation } from '../../electron/protocol/task.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { useDraft } from '../app/drafts.ts';
import { call } from '../engine/connection.ts';
import { useOverview } from '../engine/store.ts';
import { useMutation } from '../engine/useMutation.ts';
import { ContainerPlace } from '../isolation/ContainerPlace.tsx';
import { MemoryEditor } from '../memory/MemoryEditor.tsx';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { ConfirmDialog } from '../ui/Dialog.tsx';
import { formatDateTime } from '../ui/format.ts';
import { SetUpRunOutput } from './SetUpRunOutput.tsx';
import { projectName } from './useProjects.ts';

const MAX_NAMED = 8;

function describeTemplate({ keptFrom, createdAt, isolation, brings }: ProjectTemplate): string {
  const source = keptFrom === null ? 'Made by the script' : `Kept from “${keptFrom || 'Untitled task'}”`;
  const more = brings.length > MAX_NAMED ? ` and ${brings.length - MAX_NAMED} more` : '';
  const brought = brings.length > 0 ? ` It brings ${brings.slice(0, MAX_NAMED).join(', ')}${more}.` : '';
  const purpose = ISOLATIONS[isolation].hasOwnKernel ? '' : `, for the ${isolation}`;
  return escapeLine(`${source}, ${formatDateTime(createdAt)}${purpose}.${brought}`);
}

export function ProjectPanel({ project }: { project: Project }): ReactElement {
  const { id, paths, script, points, runs } = project;
  const draft = useDraft(`/set-up-script/${id}`, script ?? '');
  const [removing, setRemoving] = useState<Isolation | 'script' | null>(null);
  const { busy, error, run } = useMutation();
  const field = useId();
  // The script runs in the isolation of the project's newest confined task. It runs in any other isolation when a task
  // there needs it.
  const isolation = useOverview(({ tasks }) => {
    const own = tasks.filter((task) => task.project === id && !hasFullAccess(task.isolation));
    return own.toSorted((a, b) => b.createdAt - a.createdAt)[0]?.isolation;
  });
  const text = draft.value;

  async function prepare(): Promise<void> {
    if (text.length > LIMITS.setUpScript)
      throw new Error(`A set-up script may have ${LIMITS.setUpScript.toLocaleString('en')} characters.`);
    await call('project/prepare', { project: id, isolation, script: text });
    draft.markSent();
  }

  return (
    <section className="prepared panel padded stack" aria-label={`Set-up of ${projectName(paths)}`}>
      <div>
        <h3>{projectName(paths)}</h3>
        <p className="small muted">{escapeLine(paths.join(', '))}</p>
      </div>
      <MemoryEditor
        project={id}
        label="Notes"
        placeholder="What every task of this project should know"
        hint="Guesthouse's own agent can propose a change to these, which always waits for you."
      />
      {isolation && ISOLATIONS[isolation].hasProjectSettings && <ContainerPlace selector={{ project: id }} />}
      {points.length === 0 && <p className="muted">No starting point.</p>}
      {points.map((point) => (
        <div key={point.isolation} className="row">
          <p className="grow">
            <strong>Starting point.</strong> {describeTemplate(point)}
          </p>
          <Button className="small" aria-label="Remove the starting point" onClick={() => setRemoving(point.isolation)}>
            Remove…
          </Button>
        </div>
      ))}
      <div className="field">
        <label htmlFor={field}>Set-up script</label>
        <textarea
          id={field}
          className="input set-up-script"
          rows={4}
          spellCheck={false}
          placeholder="npm ci"
          aria-describedby={`${field}-hint`}
          value={text}
          onChange={(event) => draft.set(event.target.value)}
        />
        <p id={`${field}-hint`} className="small muted">
          Bash runs it once, on a copy of your folder in a new sandbox, and stops at the first command that fails. It
          asks before it reaches the network, as a task does.
          {points.length > 0 && ' Its result replaces the starting point.'}
        </p>
      </div>
      <div className="row">
        <Button singleClick disabled={busy || !text.trim()} onClick={() => run(prepare)}>
          {text === script ? 'Run again' : 'Save and run'}
        </Button>
        {draft.isEdited && (
          <Button variant="quiet" onClick={draft.discard}>
            Discard these edits
          </Button>
        )}
        {script !== null && (
          <Button variant="quiet" onClick={() => setRemoving('script')}>
            Remove the script…
          </Button>
        )}
      </div>
      <ErrorNote error={error} />
      {runs.map((each) => (
        <SetUpRunOutput key={each.task} project={id} run={each} />
      ))}
      {removing === 'script' && (
        <ConfirmDialog
          title="Remove the set-up script?"
          verb="Remove"
          onConfirm={() => call('project/forget', { project: id, what: 'script' }).then(draft.discard)}
          onClose={() => setRemoving(null)}
        >
          <p>Its text is deleted. A starting point that it made stays.</p>
        </ConfirmDialog>
      )}
      {removing && removing !== 'script' && (
        <ConfirmDialog
          title="Remove the starting point?"
          verb="Remove"
          onConfirm={() => call('project/forget', { project: id, isolation: removing, what: 'point' })}
          onClose={() => setRemoving(null)}
        >
          <p>
            Tasks that began from it keep what they have.{' '}
            {script === null
              ? 'New ones begin with nothing installed.'
              : 'The script makes a new one for the next task.'}
          </p>
        </ConfirmDialog>
      )}
    </section>
  );
}
