import { type ReactElement, useState } from 'react';
import {
  describeSearchService,
  SEARCH_KINDS,
  SearchKind,
  type SearchService,
  TEST_QUERY,
} from '../../electron/protocol/search-services.ts';
import { call } from '../engine/connection.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { Segmented, TextField } from '../ui/Field.tsx';
import { Form } from '../ui/Form.tsx';
import { SettingsPane } from './SettingsPane.tsx';

const KIND_LABELS = Object.fromEntries(SearchKind.options.map((kind) => [kind, SEARCH_KINDS[kind].label])) as Record<
  SearchKind,
  string
>;

function ServiceForm({ saved }: { saved: SearchService | null }): ReactElement {
  const [kind, setKind] = useState<SearchKind>(saved?.kind ?? 'searxng');
  const [address, setAddress] = useState(saved?.kind === 'searxng' ? saved.url : '');
  const [key, setKey] = useState('');
  const [triedKind, setTriedKind] = useState<SearchKind | null>(null);
  const { busy, error, run } = useMutation();
  const { needsKey, url: usualUrl } = SEARCH_KINDS[kind];
  // A new key for the saved service keeps its address, which may be a gateway's.
  const keyUrl = (saved?.kind === kind ? saved.url : usualUrl) ?? undefined;

  function choose(chosen: SearchKind): void {
    setKind(chosen);
    // A key that was typed for one service must not be sent to another.
    setKey('');
  }

  async function save(): Promise<void> {
    setTriedKind(kind);
    await call('search/save', needsKey ? { kind, url: keyUrl, key } : { kind, url: address });
    setKey('');
  }

  return (
    <Form className="panel padded stack" aria-label="Search service" onSubmit={() => run(save)}>
      <div className="row">
        <Segmented label="Service" value={kind} options={KIND_LABELS} onChange={choose} />
      </div>
      {needsKey ? (
        <TextField
          label="Key"
          type="password"
          hint={`It is kept on this computer, outside every sandbox, and sent only to ${keyUrl}.`}
          value={key}
          onChange={setKey}
        />
      ) : (
        <TextField
          label="Address"
          placeholder="http://localhost:8080"
          hint='Its settings.yml must list "json" under search.formats.'
          value={address}
          onChange={setAddress}
        />
      )}
      <ErrorNote error={triedKind === kind ? error : null} />
      <div className="row">
        <Button type="submit" variant="primary" disabled={busy || !(needsKey ? key : address).trim()}>
          {busy ? 'Trying…' : 'Try and save'}
        </Button>
        <p className="small muted">This searches once for "{TEST_QUERY}".</p>
      </div>
    </Form>
  );
}

export function WebSearchSettings(): ReactElement {
  const { data, error } = useQuery('search/read', {}, useEventCount('search/updated'));
  const removing = useMutation();
  return (
    <SettingsPane
      title="Web search"
      about="Guesthouse's own agent searches the web through a service that you choose. A query can hold anything that the agent has read, so each search asks first, in every mode, until you always allow it. Other agents do not use this service."
    >
      {data?.service && (
        <Callout tone="good">
          <div className="row">
            <p className="grow">Searches go to {describeSearchService(data.service)}.</p>
            <Button disabled={removing.busy} onClick={() => removing.run(() => call('search/remove', {}))}>
              Turn off
            </Button>
          </div>
        </Callout>
      )}
      {data?.service === null && <Callout>No service is set up, and the agent is told so.</Callout>}
      {data && <ServiceForm saved={data.service} />}
      <ErrorNote error={removing.error ?? error} />
    </SettingsPane>
  );
}
