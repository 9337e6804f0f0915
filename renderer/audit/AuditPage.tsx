import { useTasks } from '../engine/store.ts';
import './audit.css';
import { Download, RotateCw, ScrollText, ShieldCheck } from 'lucide-react';
import { type ReactElement, useRef, useState } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import type { AuditCheck, AuditEvent } from '../../electron/protocol/gate.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { taskOptions } from '../rules/labels.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { EmptyState } from '../ui/EmptyState.tsx';
import { SelectField, TextField } from '../ui/Field.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { AUDIT_EVENT_LABELS, EntryRow } from './EntryRow.tsx';
import { type AuditFilter, exportEntries } from './export.ts';

const PAGE_SIZE = 50;

function CheckResult({ check }: { check: AuditCheck }): ReactElement {
  if (!check.ok) return <Callout tone="bad">The log has been altered or damaged. {check.problem}</Callout>;
  return (
    <Callout tone="good">
      {check.trimmedThrough !== undefined && `Old entries up to number ${check.trimmedThrough} were trimmed. `}
      The chain of {plural(check.entries, 'entry', 'entries')} is intact. Its latest hash is{' '}
      <UntrustedLine text={check.head} />
    </Callout>
  );
}

export function AuditPage(): ReactElement {
  const tasks = useTasks();
  const [filter, setFilter] = useState<AuditFilter>({});
  // Each cursor is the sequence number before which a page starts. The first page has none.
  const [cursors, setCursors] = useState<number[]>([]);
  const [check, setCheck] = useState<AuditCheck | null>(null);
  const scroller = useRef<HTMLDivElement>(null);
  const { busy, error, run } = useMutation();
  const page = useQuery('audit/list', { ...filter, before: cursors.at(-1), newestFirst: true, limit: PAGE_SIZE });
  const oldest = page.data?.more ? page.data.entries.at(-1)?.seq : undefined;

  function goToPage(next: number[]): void {
    setCursors(next);
    scroller.current?.scrollTo(0, 0);
  }

  function updateFilter(change: AuditFilter): void {
    setFilter({ ...filter, ...change });
    setCursors([]);
  }

  async function verify(): Promise<void> {
    setCheck(null);
    scroller.current?.scrollTo(0, 0);
    setCheck(await call('audit/verify', {}));
  }

  return (
    <>
      <header className="bar">
        <h1 className="grow clip">Audit log</h1>
        <Button variant="quiet" icon={RotateCw} label="Refresh" onClick={page.reload} />
        <Button icon={ShieldCheck} disabled={busy} singleClick onClick={() => run(verify)}>
          Verify
        </Button>
        <Button icon={Download} disabled={busy} singleClick onClick={() => run(() => exportEntries(filter))}>
          Export
        </Button>
      </header>
      <div ref={scroller} className="page">
        <div className="stack loose">
          <p className="muted">
            Everything that was proposed, who decided it and how it ended. Of what another agent does in its sandbox,
            the log has only what that agent asked about or reported. Each entry is chained to the one before, and
            Verify checks that chain. Export saves the entries that match the filters.
          </p>
          <div className="form-row">
            <TextField
              className="grow"
              label="Search"
              type="search"
              placeholder="A command, a path, a reason, an id…"
              value={filter.text ?? ''}
              onChange={(text) => updateFilter({ text: text || undefined })}
            />
            <SelectField
              label="Task"
              value={filter.task ?? ''}
              options={{ '': 'All tasks', ...taskOptions(tasks) }}
              onChange={(task) => updateFilter({ task: task || undefined })}
            />
            <SelectField<AuditEvent | ''>
              label="Event"
              value={filter.event ?? ''}
              options={{ '': 'All events', ...AUDIT_EVENT_LABELS }}
              onChange={(event) => updateFilter({ event: event || undefined })}
            />
          </div>
          <ErrorNote error={error ?? page.error} />
          {check && <CheckResult check={check} />}
          <div className="panel entries">
            {page.data?.entries.length === 0 && (
              <EmptyState icon={ScrollText} title="No entries">
                {Object.values(filter).some(Boolean)
                  ? 'Nothing matches these filters.'
                  : 'The log fills as agents work.'}
              </EmptyState>
            )}
            <ul className="plain-list" aria-label="Entries">
              {page.data?.entries.map((entry) => (
                <EntryRow key={entry.seq} entry={entry} />
              ))}
            </ul>
          </div>
          {(cursors.length > 0 || oldest !== undefined) && (
            <div className="row">
              <span className="grow muted">Page {cursors.length + 1}</span>
              <Button disabled={cursors.length === 0} onClick={() => goToPage(cursors.slice(0, -1))}>
                Newer
              </Button>
              <Button
                disabled={oldest === undefined || oldest === cursors.at(-1)}
                onClick={() => oldest && goToPage([...cursors, oldest])}
              >
                Older
              </Button>
            </div>
          )}
        </div>
      </div>
    </>
  );
}
