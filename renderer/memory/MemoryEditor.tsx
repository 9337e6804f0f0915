import './memory.css';
import { type ReactElement, useId } from 'react';
import * as z from 'zod';
import { MAX_MEMORY_LENGTH } from '../../electron/protocol/memory.ts';
import { getDraft, tryParseJson, useDraft } from '../app/drafts.ts';
import { call } from '../engine/connection.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { CodeBox } from '../ui/CodeBox.tsx';
import { Disclosure } from '../ui/Disclosure.tsx';
import { MemoryHistory } from './MemoryHistory.tsx';

/** `base` is the version that the user began to edit. */
const MemoryDraft = z.object({ text: z.string(), base: z.int().min(0) });

interface Props {
  /** With a project this edits its notes, and without one the user's instructions. */
  project?: string;
  label: string;
  hint: string;
  placeholder: string;
}

export function MemoryEditor({ project, label, hint, placeholder }: Props): ReactElement {
  const field = useId();
  const revision = useEventCount('memory/updated');
  const { data: saved, stale, error: readError } = useQuery('memory/read', { project }, revision);
  const { busy, error, run } = useMutation();
  const key = `/memory-draft/${project ?? ''}`;
  const json = useDraft(key);
  const draft = tryParseJson(MemoryDraft, json.value);
  const setDraft = (next?: z.infer<typeof MemoryDraft>): void => json.set(next ? JSON.stringify(next) : '');
  const text = draft?.text ?? saved?.text ?? '';
  const isChanged = saved !== null && text.trimEnd() !== saved.text;
  const isOutdated = isChanged && !stale && !busy && draft !== undefined && draft.base < saved.version;
  const isTooLong = text.trimEnd().length > MAX_MEMORY_LENGTH;
  const noun = project ? 'notes' : 'instructions';

  async function save(): Promise<void> {
    const { version } = await call('memory/save', { project, text, base: isOutdated ? saved.version : draft?.base });
    // What was typed while the request was under way stays, and builds on the new version.
    const typed = tryParseJson(MemoryDraft, getDraft(key))?.text ?? text;
    setDraft(typed === text ? undefined : { text: typed, base: version });
  }

  return (
    <div className="stack">
      <div className="field">
        <label htmlFor={field}>{label}</label>
        <textarea
          id={field}
          className="input memory-text"
          rows={project ? 4 : 8}
          placeholder={placeholder}
          aria-describedby={`${field}-hint`}
          readOnly={!saved}
          value={text}
          onChange={({ target }) =>
            setDraft(
              target.value === saved?.text
                ? undefined
                : { text: target.value, base: draft?.base ?? saved?.version ?? 0 },
            )
          }
        />
        <p id={`${field}-hint`} className="small muted">
          {hint}
        </p>
      </div>
      {isOutdated && (
        <>
          <Callout tone="warn">The {noun} were changed while you were editing. They now read:</Callout>
          <CodeBox label={`The saved ${noun}`} text={saved.text} />
        </>
      )}
      <div className="row">
        <Button singleClick disabled={busy || !isChanged || isTooLong} onClick={() => run(save)}>
          {isOutdated ? 'Replace them with mine' : `Save ${noun}`}
        </Button>
        {isChanged && (
          <Button variant="quiet" onClick={() => setDraft()}>
            Discard my edit
          </Button>
        )}
        <span className="grow" />
        <span className={`small ${isTooLong ? 'bad' : 'muted'}`}>
          {text.trimEnd().length.toLocaleString('en')} of {MAX_MEMORY_LENGTH.toLocaleString('en')} characters
        </span>
      </div>
      <ErrorNote error={readError ?? (isChanged && !isOutdated ? error : null)} />
      {saved !== null && saved.version > 0 && (
        <Disclosure summary="History">
          <MemoryHistory project={project} revision={revision} />
        </Disclosure>
      )}
    </div>
  );
}
