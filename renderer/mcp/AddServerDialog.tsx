import { Plus, X } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import * as z from 'zod';
import { MCP_SERVER_NOTES, type SavedMcpServer, type ServerDefinition } from '../../electron/protocol/mcp.ts';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { splitCommandLine } from '../../electron/protocol/text/split-command-line.ts';
import { useFormDraft, useSensitiveDraft } from '../app/drafts.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { Segmented, TextField } from '../ui/Field.tsx';
import { type SaveOptions, SaveServersDialog } from './SaveServersDialog.tsx';
import { hasUndecidedSecret, NO_SECRET_CHOICES, SecretFields } from './SecretFields.tsx';

type Kind = keyof typeof MCP_SERVER_NOTES;

const DRAFT_KEY = '/new-mcp-server';

const PairNames = z.array(z.object({ key: z.number(), name: z.string() }));

/** The values of variables and headers are left out, since any of them may be a secret. */
const Fields = z.object({
  kind: z.enum(['sandbox', 'remote']),
  name: z.string(),
  // Headers and variables are kept apart, so that switching the kind never turns a header into a sandbox variable.
  sandbox: PairNames,
  remote: PairNames,
});

const EMPTY_FIELDS: z.infer<typeof Fields> = { kind: 'sandbox', name: '', sandbox: [], remote: [] };

interface Pair {
  key: number;
  name: string;
  value: string;
}

const KINDS: Record<Kind, string> = { sandbox: 'A command in the sandbox', remote: 'An address' };
const WORDS: Record<Kind, { target: string; example: string; pair: string; pairExample: string }> = {
  sandbox: {
    target: 'Command',
    example: 'npx -y @modelcontextprotocol/server-memory',
    pair: 'Variable',
    pairExample: 'LOG_LEVEL',
  },
  remote: { target: 'Address', example: 'https://example.com/mcp', pair: 'Header', pairExample: 'Authorization' },
};

export function AddServerDialog({ onClose }: { onClose(): void }): ReactElement {
  const form = useFormDraft(DRAFT_KEY, Fields, EMPTY_FIELDS);
  const { kind, name } = form.value;
  const { value: target, set: setTarget } = useSensitiveDraft(`${DRAFT_KEY}/target`);
  const [typedPairs, setTypedPairs] = useState<Partial<Record<Kind, Pair[]>>>({});
  const words = WORDS[kind];
  const pairs = typedPairs[kind] ?? form.value[kind].map((pair) => ({ ...pair, value: '' }));

  function setPairs(next: Pair[]): void {
    setTypedPairs({ ...typedPairs, [kind]: next });
    // A user may paste a whole NAME=value or "Name: value" where only the name belongs.
    form.set({ [kind]: next.map(({ key, name: typed }) => ({ key, name: typed.replace(/[\s:=].*/s, '') })) });
  }

  function definition(): ServerDefinition {
    const given = pairs.filter((pair) => pair.name || pair.value);
    const values = Object.fromEntries(given.map((pair) => [pair.name.trim(), pair.value]));
    if (kind === 'remote') return { type: 'http', url: target.trim(), headers: values };
    const [command = '', ...args] = splitCommandLine(target);
    return { type: 'stdio', command, args, env: values };
  }

  /** Returns the definition of a sandbox command, or null if the form has none or one of its quotes is still open. */
  function parseCommand(): ServerDefinition | null {
    try {
      return kind === 'sandbox' && target.trim() ? definition() : null;
    } catch {
      return null;
    }
  }

  const [given, setGiven] = useState(NO_SECRET_CHOICES);
  const command = parseCommand();
  const found = useQuery('mcp/inspect', command && { name: '', definition: command });
  // The user's choice is about one particular secret, so it is ignored once that secret is no longer in the form.
  const isInForm = (key: string): boolean => Boolean(command && found.data?.secrets.some((each) => each.name === key));
  const choices = {
    expose: given.expose.filter(isInForm),
    routes: Object.fromEntries(Object.entries(given.routes).filter(([key]) => isInForm(key))),
  };
  const planned = useQuery('mcp/inspect', command && { name: '', definition: command, choices });
  const outline = command && ((planned.error ? null : planned.data) ?? found.data);
  const secrets = outline?.secrets ?? [];

  async function save(place: SaveOptions): Promise<SavedMcpServer[]> {
    const saved = await call('mcp/add', { ...place, name: name.trim(), definition: definition(), choices });
    if (saved.warnings.length > 0) toast(escapeHidden(saved.warnings.join('\n')));
    return [saved];
  }

  return (
    <SaveServersDialog
      title="Add an MCP server"
      draftKey={DRAFT_KEY}
      names={[name.trim()]}
      isUndecided={hasUndecidedSecret(secrets)}
      onSave={save}
      onClose={onClose}
    >
      <Segmented
        label="Kind of server"
        value={kind}
        options={KINDS}
        onChange={(chosen) => form.set({ kind: chosen })}
      />
      <Callout>{MCP_SERVER_NOTES[outline?.remote ? 'remote' : kind]}</Callout>
      <TextField
        label="Name"
        data-initial
        required
        placeholder="memory"
        value={name}
        onChange={(typed) => form.set({ name: typed })}
      />
      <TextField label={words.target} required placeholder={words.example} value={target} onChange={setTarget} />
      <div className="stack">
        {pairs.map((pair, index) => (
          <div key={pair.key} className="form-row">
            <TextField
              label={words.pair}
              placeholder={words.pairExample}
              value={pair.name}
              onChange={(text) => setPairs(pairs.with(index, { ...pair, name: text }))}
            />
            <TextField
              className="grow"
              label="Value"
              type="password"
              // A name that came back from a draft must not be saved without its value unawares.
              required={typedPairs[kind] === undefined && pair.name !== ''}
              value={pair.value}
              onChange={(value) => setPairs(pairs.with(index, { ...pair, value }))}
            />
            <Button
              variant="quiet"
              icon={X}
              label={`Remove this ${words.pair.toLowerCase()}`}
              singleClick
              onClick={() => setPairs(pairs.toSpliced(index, 1))}
            />
          </div>
        ))}
        <div>
          <Button
            icon={Plus}
            singleClick
            onClick={() => setPairs([...pairs, { key: (pairs.at(-1)?.key ?? 0) + 1, name: '', value: '' }])}
          >
            Add a {words.pair.toLowerCase()}
          </Button>
        </div>
      </div>
      <SecretFields secrets={secrets} choices={choices} onChange={setGiven} />
      <ErrorNote error={command && planned.error} />
    </SaveServersDialog>
  );
}
