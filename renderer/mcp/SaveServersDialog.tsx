import { type ReactElement, type ReactNode, useId } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import type { SavedMcpServer } from '../../electron/protocol/mcp.ts';
import { discardDrafts, useDraft } from '../app/drafts.ts';
import { toast } from '../app/Toast.tsx';
import { useTasks } from '../engine/store.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { projectOptions } from '../rules/labels.ts';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { Dialog, DialogButtons } from '../ui/Dialog.tsx';
import { SelectField } from '../ui/Field.tsx';
import { Form } from '../ui/Form.tsx';

export interface SaveOptions {
  task: string | undefined;
  replace: boolean;
}

interface Props {
  title: string;
  /** The keys of the form's drafts go on from this one. Saving and Cancel discard them. */
  draftKey: string;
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
export function SaveServersDialog(props: Props): ReactElement {
  const { title, draftKey, names, task, isUndecided, onSave, onClose, children } = props;
  const tasks = useTasks();
  const { value: project, set: setProject } = useDraft(
    `${draftKey}/project`,
    tasks.find(({ id }) => id === task)?.project,
  );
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
    discardDrafts(draftKey);
    onClose();
  }

  const footer = (
    <DialogButtons
      busy={busy}
      onClose={onClose}
      onDiscard={() => discardDrafts(draftKey)}
      type="submit"
      form={form}
      singleClick
      disabled={isUndecided || names.length === 0}
    >
      {replaced.length > 0 ? 'Replace' : 'Add'} {names.length > 1 ? plural(names.length, 'server') : 'server'}
    </DialogButtons>
  );
  return (
    <Dialog wide title={title} footer={footer} onClose={onClose}>
      <Form id={form} className="stack loose" onSubmit={() => run(save)}>
        {children}
        <SelectField
          label="For which tasks"
          value={project}
          options={{ '': 'All tasks', ...projectOptions(tasks) }}
          onChange={setProject}
        />
      </Form>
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
