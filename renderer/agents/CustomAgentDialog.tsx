import { type ReactElement, useId } from 'react';
import { AGENT_CLAIMS, type CustomAgent } from '../../electron/protocol/agents.ts';
import { formatCommandLine } from '../../electron/protocol/text/format-command-line.ts';
import { splitCommandLine } from '../../electron/protocol/text/split-command-line.ts';
import { discardDrafts, useDraft, useSensitiveDraft } from '../app/drafts.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { Dialog, DialogButtons } from '../ui/Dialog.tsx';
import { TextField } from '../ui/Field.tsx';
import { Form } from '../ui/Form.tsx';

interface Props {
  /** The agent to change, or null to add one. Its name stays, since its tasks know it by that name. */
  original: CustomAgent | null;
  onClose(): void;
}

export function CustomAgentDialog({ original, onClose }: Props): ReactElement {
  const formId = useId();
  const key = original ? `/agent/${original.name}` : '/new-agent';
  const { value: name, set: setName } = useDraft(`${key}/name`, original?.name);
  const { value: line, set: setLine } = useSensitiveDraft(`${key}/command`, formatCommandLine(original?.command ?? []));
  const { busy, error, run } = useMutation(toast);

  async function save(): Promise<void> {
    const command = splitCommandLine(line);
    if (command.length === 0) throw new Error('The agent needs a command.');
    await call('agent/add', { name, command, replace: original !== null });
    discardDrafts(key);
    onClose();
  }

  const footer = (
    <DialogButtons busy={busy} onClose={onClose} onDiscard={() => discardDrafts(key)} type="submit" form={formId}>
      {original ? 'Save' : 'Add'}
    </DialogButtons>
  );
  return (
    <Dialog title={original ? `Change ${original.name}` : 'Add an agent'} footer={footer} onClose={onClose}>
      <Form id={formId} className="stack" onSubmit={() => run(save)}>
        {!original && (
          <TextField label="Name" data-initial required placeholder="my-agent" value={name} onChange={setName} />
        )}
        <TextField
          label="Command"
          data-initial
          required
          placeholder="npx -y my-agent --acp"
          hint="It starts the agent in the task's sandbox, and must speak the Agent Client Protocol (ACP). Quotes keep words together. No shell reads it, and the sandbox can read all of it, so leave keys out."
          value={line}
          onChange={setLine}
        />
      </Form>
      <Callout>{AGENT_CLAIMS}</Callout>
      <ErrorNote error={error} />
    </Dialog>
  );
}
