import { type ReactElement, useId, useState } from 'react';
import * as z from 'zod';
import type { SavedPrompt } from '../../electron/protocol/slash-commands.ts';
import { useFormDraft } from '../app/drafts.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { ConfirmDialog, Dialog, DialogButtons } from '../ui/Dialog.tsx';
import { TextField } from '../ui/Field.tsx';
import { Form } from '../ui/Form.tsx';

const PromptFields = z.object({
  name: z.string(),
  description: z.string(),
  argumentHint: z.string(),
  text: z.string(),
});

const NEW_PROMPT: SavedPrompt = { name: '', description: '', argumentHint: '', text: '' };

function PromptDialog({ original, onClose }: { original: SavedPrompt; onClose(): void }): ReactElement {
  const draft = useFormDraft(`/prompt/${original.name}`, PromptFields, original);
  const prompt = draft.value;
  const { busy, error, run } = useMutation(toast);
  const id = useId();
  const replaces = original.name || undefined;
  const change = (field: keyof SavedPrompt) => (value: string) => draft.set({ [field]: value });
  const footer = (
    <DialogButtons busy={busy} onClose={onClose} onDiscard={draft.discard} type="submit" form={id}>
      Save
    </DialogButtons>
  );
  return (
    <Dialog title={replaces ? 'Edit the prompt' : 'Add a prompt'} footer={footer} onClose={onClose}>
      <Form
        id={id}
        className="stack"
        onSubmit={() =>
          run(() =>
            call('prompt/save', { ...prompt, replaces })
              .then(draft.markSent)
              .then(onClose),
          )
        }
      >
        <TextField
          label="Name"
          data-initial
          placeholder="weekly-report"
          value={prompt.name}
          onChange={change('name')}
        />
        <div className="field">
          <label htmlFor={`${id}-text`}>Prompt</label>
          <textarea
            id={`${id}-text`}
            className="input memory-text"
            rows={6}
            aria-describedby={`${id}-hint`}
            value={prompt.text}
            onChange={(event) => change('text')(event.target.value)}
          />
          <p id={`${id}-hint`} className="small muted">
            $ARGUMENTS stands for all that you type after the name, and $1, $2 and so on for its words. Without them, it
            is added at the end.
          </p>
        </div>
        <TextField label="Description (optional)" value={prompt.description} onChange={change('description')} />
        <TextField
          label="What to type after the name (optional)"
          placeholder="<month>"
          value={prompt.argumentHint}
          onChange={change('argumentHint')}
        />
      </Form>
      <ErrorNote error={error} />
    </Dialog>
  );
}

export function SavedPrompts(): ReactElement {
  const { data, error } = useQuery('prompt/list', {}, useEventCount('prompts/updated'));
  const [edited, setEdited] = useState<SavedPrompt | null>(null);
  const [removed, setRemoved] = useState<string | null>(null);
  return (
    <section className="panel padded stack" aria-label="Saved prompts">
      <div className="row">
        <h3 className="grow">Saved prompts</h3>
        <Button onClick={() => setEdited(NEW_PROMPT)}>Add a prompt…</Button>
      </div>
      <p className="small muted">Type / and a prompt's name in any task to send it.</p>
      <ErrorNote error={error} />
      {data?.map((prompt) => (
        <div key={prompt.name} className="saved-prompt row">
          <div className="grow">
            <code>
              /{prompt.name} <span className="muted">{prompt.argumentHint}</span>
            </code>
            <p className="clip small muted">{prompt.description || prompt.text}</p>
          </div>
          <Button className="small" aria-label={`Edit /${prompt.name}`} onClick={() => setEdited(prompt)}>
            Edit…
          </Button>
          <Button className="small" aria-label={`Remove /${prompt.name}`} onClick={() => setRemoved(prompt.name)}>
            Remove…
          </Button>
        </div>
      ))}
      {edited && <PromptDialog original={edited} onClose={() => setEdited(null)} />}
      {removed && (
        <ConfirmDialog
          title={`Remove /${removed}?`}
          verb="Remove"
          onConfirm={() => call('prompt/remove', { name: removed })}
          onClose={() => setRemoved(null)}
        >
          <p>Its text is deleted. Chats in which you used it stay as they are.</p>
        </ConfirmDialog>
      )}
    </section>
  );
}
