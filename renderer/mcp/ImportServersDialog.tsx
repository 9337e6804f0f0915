import { type ReactElement, useId, useRef, useState } from 'react';
import {
  type ImportCandidate,
  MCP_LIMITS,
  MCP_SERVER_NOTES,
  type SavedMcpServer,
  type SecretChoices,
} from '../../electron/protocol/mcp.ts';
import { escapeHidden, escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { useSensitiveDraft } from '../app/drafts.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { TextField } from '../ui/Field.tsx';
import { type SaveOptions, SaveServersDialog } from './SaveServersDialog.tsx';
import { hasUndecidedSecret, NO_SECRET_CHOICES, SecretFields } from './SecretFields.tsx';
import { LocationTag, ServerSummary } from './ServerRow.tsx';

/** An MCP settings file that was found in a connected folder. */
export interface FoundSettingsFile {
  task: string;
  text: string;
}

interface EntryProps {
  candidate: ImportCandidate;
  checked: boolean;
  onCheck(checked: boolean): void;
  choices: SecretChoices;
  onChoose(choices: SecretChoices): void;
}

function Entry({ candidate, checked, onCheck, choices, onChoose }: EntryProps): ReactElement {
  const { name, remote, warnings, variables, problem } = candidate;
  return (
    <li className="server stack">
      <label className="row">
        <input
          type="checkbox"
          disabled={problem !== null}
          checked={checked}
          onChange={(event) => onCheck(event.target.checked)}
        />
        <strong className="clip">{escapeLine(name)}</strong>
        {!problem && <LocationTag remote={remote} />}
      </label>
      {problem ? (
        <p className="small bad">{escapeHidden(problem)}</p>
      ) : (
        <div className="small">
          <ServerSummary server={remote ? candidate : { ...candidate, keys: [] }} />
          <p className="muted">{MCP_SERVER_NOTES[remote ? 'remote' : 'sandbox']}</p>
          {remote && variables.length > 0 && <p className="warn">It is sent the value of {variables.join(', ')}.</p>}
          {[...new Set(warnings)].map((warning) => (
            <p key={warning} className="warn">
              {escapeHidden(warning)}
            </p>
          ))}
        </div>
      )}
      {checked && <SecretFields secrets={candidate.secrets} choices={choices} onChange={onChoose} />}
    </li>
  );
}

export function ImportServersDialog({ offer, onClose }: { offer?: FoundSettingsFile; onClose(): void }): ReactElement {
  const draftKey = offer ? `${offer.task}/mcp-import` : '/mcp-import';
  const { value: text, set: setText } = useSensitiveDraft(`${draftKey}/text`, offer?.text);
  const [choices, setChoices] = useState(new Map<string, boolean>());
  const [values, setValues] = useState(new Map<string, string>());
  const [secretChoices, setSecretChoices] = useState(new Map<string, SecretChoices>());
  const decided = Object.fromEntries(secretChoices);
  const preview = useQuery('mcp/preview', text.trim() ? { text } : null);
  // This second preview includes the user's input, which affects what counts as a secret and where it can be routed.
  const planned = useQuery(
    'mcp/preview',
    text.trim() ? { text, values: Object.fromEntries(values), choices: decided } : null,
  );
  const withPlan = (candidate: ImportCandidate): ImportCandidate => {
    const plan = planned.data?.find(({ name }) => name === candidate.name);
    return plan && !plan.problem ? { ...candidate, secrets: plan.secrets } : candidate;
  };
  const reading = useMutation();
  const picker = useRef<HTMLInputElement>(null);
  const id = useId();
  const candidates = text.trim() && !preview.error ? (preview.data ?? []).map(withPlan) : [];
  // A file found in a folder could have been written by anyone, so its entries start unticked.
  const chosen = candidates.filter(({ name, problem }) => !problem && (choices.get(name) ?? !offer));
  const variables = [...new Set(chosen.flatMap((candidate) => candidate.variables))];
  const names = preview.stale ? [] : chosen.map(({ name }) => name);

  /** Choices about secrets applied to the old text, so they are reset. */
  function changeText(next: string): void {
    setText(next);
    setSecretChoices(new Map());
  }

  async function read(file: File | undefined): Promise<void> {
    if (file && file.size > MCP_LIMITS.file) throw new Error('That file is too large to be a list of servers.');
    if (file) changeText(await file.text());
  }

  function save(place: SaveOptions): Promise<SavedMcpServer[]> {
    const given = Object.fromEntries(variables.map((variable) => [variable, values.get(variable) ?? '']));
    return call('mcp/import', { ...place, text, names, values: given, choices: decided });
  }

  return (
    <SaveServersDialog
      title="Import MCP servers"
      draftKey={draftKey}
      names={names}
      task={offer?.task}
      isUndecided={chosen.some(({ secrets }) => hasUndecidedSecret(secrets))}
      onSave={save}
      onClose={onClose}
    >
      {!offer && (
        <div className="field">
          <label htmlFor={id}>Settings from Claude Desktop, Claude Code, Cursor or VS Code</label>
          <textarea
            id={id}
            className="input server-file"
            data-initial
            rows={5}
            spellCheck={false}
            placeholder={'{ "mcpServers": { … } }'}
            value={text}
            onChange={(event) => changeText(event.target.value)}
          />
          <div>
            <input
              ref={picker}
              hidden
              type="file"
              accept=".json,.jsonc"
              onChange={(event) => reading.run(() => read(event.target.files?.[0]))}
            />
            <Button singleClick onClick={() => picker.current?.click()}>
              Choose a file…
            </Button>
          </div>
        </div>
      )}
      {offer && <p className="muted">These come from a file in your folder. Tick only the ones that you trust.</p>}
      <ErrorNote error={reading.error ?? (text.trim() ? preview.error : null)} />
      {candidates.length > 0 && (
        <ul className="plain-list panel" aria-label="Servers in the file">
          {candidates.map((candidate) => (
            <Entry
              key={candidate.name}
              candidate={candidate}
              checked={chosen.includes(candidate)}
              onCheck={(checked) => setChoices(new Map(choices).set(candidate.name, checked))}
              choices={secretChoices.get(candidate.name) ?? NO_SECRET_CHOICES}
              onChoose={(next) => setSecretChoices(new Map(secretChoices).set(candidate.name, next))}
            />
          ))}
        </ul>
      )}
      <ErrorNote
        error={
          chosen.map(({ name }) => planned.data?.find((each) => each.name === name)?.problem).find(Boolean) ?? null
        }
      />
      {variables.map((variable) => (
        <TextField
          key={variable}
          label={`Value of ${variable}`}
          type="password"
          required
          value={values.get(variable) ?? ''}
          onChange={(value) => setValues(new Map(values).set(variable, value))}
        />
      ))}
    </SaveServersDialog>
  );
}
