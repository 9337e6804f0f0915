import { type ReactElement, type ReactNode, useId, useState } from 'react';
import type { Saved } from '../../electron/protocol/mcp.ts';
import { toast } from '../app/Toast.tsx';
import { useOverview } from '../engine/store.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../kit/Button.tsx';
import { Callout, Trouble } from '../kit/Callout.tsx';
import { Dialog } from '../kit/Dialog.tsx';
import { SelectField } from '../kit/Field.tsx';
import { count, folderNames } from '../kit/words.ts';

export interface Place {
  task: string | undefined;
  replace: boolean;
}

interface Props {
  title: string;
  /** The names of the servers that would be saved. */
  names: readonly string[];
  /** A task whose project is selected at first. */
  task?: string;
  /** Whether some secret has neither a route nor permission to enter the sandbox. Saving is then disabled. */
  isUndecided: boolean;
  onSave(place: Place): Promise<Saved[]>;
  onClose(): void;
  children: ReactNode;
}

/** In a small window, an error would otherwise appear below the visible area. */
function reveal(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: 'nearest' });
}

export function tellRevoked(patterns: readonly string[]): void {
  if (patterns.length > 0) toast(`${count(patterns.length, 'rule')} revoked, which allowed ${patterns.join(', ')}.`);
}

/**
 * The dialog that adding and importing share. It asks which tasks get the servers, and warns of any that are replaced.
 */
export function Placing({ title, names, task, isUndecided, onSave, onClose, children }: Props): ReactElement {
  const tasks = useOverview((overview) => overview.tasks);
  const [project, setProject] = useState(tasks.find(({ id }) => id === task)?.project ?? '');
  const { data: servers } = useQuery('mcp/list', {});
  const { busy, error, run } = useAttempt(toast);
  const form = useId();
  const replaced = names.filter((name) =>
    servers?.some((each) => each.name === name && each.project === (project || null)),
  );

  async function save(): Promise<void> {
    const member = tasks.find((each) => each.project === project);
    if (project && !member) throw new Error('That project has no task any more. Choose again.');
    const saved = await onSave({ task: member?.id, replace: replaced.length > 0 });
    tellRevoked(saved.flatMap(({ revoked }) => revoked));
    onClose();
  }

  const footer = (
    <>
      <Button onClick={onClose}>{busy ? 'Hide' : 'Cancel'}</Button>
      <Button
        variant="primary"
        type="submit"
        form={form}
        singleClick
        disabled={busy || isUndecided || names.length === 0}
      >
        {replaced.length > 0 ? 'Replace' : 'Add'} {names.length > 1 ? count(names.length, 'server') : 'server'}
      </Button>
    </>
  );
  return (
    <Dialog wide title={title} footer={footer} onClose={onClose}>
      <form
        id={form}
        className="stack loose"
        onSubmit={(event) => {
          event.preventDefault();
          run(save);
        }}
      >
        {children}
        <SelectField
          label="For which tasks"
          value={project}
          options={{
            '': 'All tasks',
            ...Object.fromEntries(tasks.map((each) => [each.project, `Project: ${folderNames(each)}`])),
          }}
          onChange={setProject}
        />
      </form>
      {replaced.length > 0 && (
        <Callout tone="warn">
          This replaces {replaced.join(', ')}. If anything differs, calls that wait are withdrawn and rules that allow
          the old tools are revoked.
        </Callout>
      )}
      {error && (
        <div ref={reveal}>
          <Trouble error={error} />
        </div>
      )}
    </Dialog>
  );
}
