import { type KeyboardEvent, type ReactElement, useState } from 'react';
import type { LocalStatus } from '../../../electron/protocol/local-models.ts';
import { call } from '../../engine/connection.ts';
import { useMutation } from '../../engine/useMutation.ts';
import { Button } from '../../ui/Button.tsx';
import { ErrorNote } from '../../ui/Callout.tsx';
import { TextField } from '../../ui/Field.tsx';
import { useModelDownload } from './useModelDownload.tsx';

interface FieldProps {
  label: string;
  placeholder?: string;
  verb: string;
  /** The stored value, which the field shows until the user types. */
  stored?: string;
  onSubmit(text: string): Promise<unknown>;
}

/** A text field with its own button. It cannot be a form, because it is nested in the model form. */
function FieldWithButton({ label, placeholder, verb, stored = '', onSubmit }: FieldProps): ReactElement {
  const [typed, setTyped] = useState<string | null>(null);
  const { busy, error, run } = useMutation();
  const text = typed ?? stored;
  const changed = text.trim() !== stored;

  function submit(): void {
    if (changed) run(() => onSubmit(text.trim()).then(() => setTyped(null)));
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== 'Enter') return;
    event.preventDefault();
    submit();
  }

  return (
    <>
      <div className="row local-line">
        <TextField className="grow" {...{ label, placeholder, onKeyDown }} value={text} onChange={setTyped} />
        <Button disabled={busy || !changed} onClick={submit}>
          {verb}
        </Button>
      </div>
      <ErrorNote error={error} />
    </>
  );
}

export function AddCustomModel({ onAdded }: { onAdded(name: string): void }): ReactElement {
  const { download, question } = useModelDownload(onAdded);
  return (
    <>
      <p className="small muted">Any GGUF file of a model that can call tools.</p>
      <FieldWithButton
        label="From Hugging Face"
        placeholder="owner/repository/file.gguf, or the address of its page"
        verb="Download"
        onSubmit={download}
      />
      <FieldWithButton
        label="From this computer"
        placeholder="The whole path of a .gguf file"
        verb="Add"
        onSubmit={(path) => call('local/add', { path }).then(({ name }) => onAdded(name))}
      />
      {question}
    </>
  );
}

export function RunSettings({ status: { program, context } }: { status: LocalStatus }): ReactElement {
  return (
    <>
      <FieldWithButton
        label="Path of llama-server"
        placeholder={program.path ?? 'Looked for in the usual places'}
        verb="Set"
        stored={program.setting}
        onSubmit={(path) => call('local/configure', { program: path })}
      />
      <FieldWithButton
        label="Most tokens of context (more takes more memory)"
        verb="Set"
        stored={String(context)}
        onSubmit={(text) => call('local/configure', { context: Number(text.replaceAll(',', '')) || 0 })}
      />
    </>
  );
}
