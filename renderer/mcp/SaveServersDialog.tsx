import { type ReactElement, type ReactNode, useId, useState } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import type { SavedMcpServer } from '../../electron/protocol/mcp.ts';
import { toast } from '../app/Toast.tsx';
import { useOverview } from '../engine/store.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { Dialog } from '../ui/Dialog.tsx';
import { SelectField } from '../ui/Field.tsx';
import { formatFolderNames } from '../ui/format.ts';

export interface SaveOptions {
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
  onSave(place: SaveOptions): Promise<SavedMcpServer[]>;
  onClose(): void;
  children: ReactNode;
}

/** In a small window, an error would otherwise appear below the visible area. */
function scrollIntoView(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: 'nearest' });
}

export function toastRevokedRules(patterns: readonly string[]): void {
  if (patterns.length > 0) toast(`${plural(patterns.length, 'rule')} revoked, which allowed ${patterns.join(', ')}.`);
}

/**
 * The dialog that adding and importing share. It asks which tasks get the servers, and warns of any that are replaced.
 */
export function SaveServersDialog({ title, names, task, isUndecided, onSave, onClose, children }: Props): ReactElement {
  const tasks = useOverview((overview) => overview.tasks);
  const [project, setProject] = useState(tasks.find(({ id }) => id === task)?.project ?? '');
  const { data: servers } = useQuery('mcp/list', {});
  const { busy, error, run } = useMutation(toast);
  const form = useId();
  const replaced = names.filter((name) =>
    servers?.some((each) => each.name === name && each.project === (project || null)),
  );

  async function save(): Promise<void> {
    const member = tasks.find((each) => each.project === project);
    if (project && !member) throw new Error('That project has no task any more. Choose again.');
    const saved = await onSave({ task: member?.id, replace: replaced.length > 0 });
    toastRevokedRules(saved.flatMap(({ revoked }) => revoked));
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
        {replaced.length > 0 ? 'Replace' : 'Add'} {names.length > 1 ? plural(names.length, 'server') : 'server'}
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
            ...Object.fromEntries(tasks.map((each) => [each.project, `Project: ${formatFolderNames(each)}`])),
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
        <div ref={scrollIntoView}>
          <ErrorNote error={error} />
        </div>
      )}
    </Dialog>
  );
}
