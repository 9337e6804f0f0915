import { type ReactElement, useState } from 'react';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { toast } from '../app/Toast.tsx';
import { showSettings, showTask } from '../app/view.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Dialog } from '../ui/Dialog.tsx';
import { ImpactPreviewLists } from '../ui/ImpactPreview.tsx';
import { Progress, Spinner } from '../ui/Spinner.tsx';

interface StepDefinition {
  title: string;
  about: string;
  verb: string;
  variant: 'primary' | 'danger';
  run(task: string, without: string[]): Promise<unknown>;
}

const STEPS = {
  fork: {
    title: 'Fork this task?',
    about:
      'The fork gets this chat, these changes and checkpoints, and a sandbox just like this one. From then on the two are apart. Undo, and the hosts that you allowed for this task alone, stay here.',
    verb: 'Fork',
    variant: 'primary',
    run: (task) => call('task/fork', { task, yes: true }).then(({ id }) => showTask(id)),
  },
  keep: {
    title: 'Start new tasks from this sandbox?',
    about: "It becomes the project's starting point, so that new tasks have their dependencies at once.",
    verb: 'Keep',
    variant: 'primary',
    run: (task, without) => call('project/keep', { task, without, yes: true }).then(() => showSettings('projects')),
  },
  reset: {
    title: 'Reset the sandbox?',
    about: "The task gets a new sandbox, from the project's starting point if there is one.",
    verb: 'Reset',
    variant: 'danger',
    run: (task) => call('task/reset', { task, yes: true }),
  },
  repair: {
    title: 'Repair the sandbox?',
    about: 'Repair stops at the first step after which the sandbox works.',
    verb: 'Repair',
    variant: 'danger',
    run: (task) => call('task/repair', { task, yes: true }),
  },
} satisfies Record<string, StepDefinition>;

export type MaintenanceStep = keyof typeof STEPS;

export function isMaintenanceStep(name: string | null): name is MaintenanceStep {
  return name !== null && Object.hasOwn(STEPS, name);
}

/** Confirms a fork, keep, reset or repair. Its button stays disabled until the impact preview is on the screen. */
export function MaintenanceDialog({
  task,
  step,
  onClose,
}: {
  task: string;
  step: MaintenanceStep;
  onClose(): void;
}): ReactElement {
  const { title, about, verb, variant, run }: StepDefinition = STEPS[step];
  const { data, error } = useQuery('task/outlook', { task, step });
  const [without, setWithout] = useState<string[]>([]);
  const operation = useMutation(toast);
  const footer = (
    <>
      {operation.busy && <Spinner />}
      <Button data-initial onClick={onClose}>
        {operation.busy ? 'Hide' : 'Cancel'}
      </Button>
      <Button
        variant={variant}
        singleClick
        disabled={!data || operation.busy}
        onClick={() => operation.run(() => run(task, without).then(onClose))}
      >
        {verb}
      </Button>
    </>
  );
  return (
    <Dialog title={title} footer={footer} onClose={onClose}>
      <p>{about}</p>
      {!data && !error && <Progress>Looking at the sandbox…</Progress>}
      {data && data.brings.length > 0 && (
        <section className="outlook stack" aria-label="Ignored files and folders that come along">
          <strong>Ignored files and folders that come along</strong>
          <ul className="plain-list">
            {data.brings.map((name) => (
              <li key={name}>
                <label className="row">
                  <input
                    type="checkbox"
                    checked={!without.includes(name)}
                    onChange={({ target }) =>
                      setWithout(target.checked ? without.filter((other) => other !== name) : [...without, name])
                    }
                  />
                  {escapeLine(name)}
                </label>
              </li>
            ))}
          </ul>
        </section>
      )}
      {data && <ImpactPreviewLists outlook={data.outlook} />}
      <ErrorNote error={operation.error ?? error} />
    </Dialog>
  );
}
