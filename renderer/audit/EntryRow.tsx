import { ChevronRight } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { AuditEntry, AuditEvent } from '../../electron/protocol/gate.ts';
import { visibleLine } from '../../electron/protocol/visible.ts';
import { Fields } from '../actions/Fields.tsx';
import { useOverview } from '../engine/store.ts';
import { Name } from '../kit/Exact.tsx';
import { moment, titleOf } from '../kit/words.ts';

export const EVENTS: Record<AuditEvent, string> = {
  proposed: 'Proposed',
  verdict: 'Verdict',
  decided: 'Decided',
  started: 'Started',
  outcome: 'Outcome',
  rule: 'Rule',
  permission: 'Permission',
  mode: 'Mode',
  isolation: 'Isolation',
  route: 'Route',
  server: 'Server',
};

const GIST_LENGTH = 200;

/** Flattens an entry's detail by one level, so that each member of an object such as `arguments` is its own field. */
function fieldsOf({ detail }: AuditEntry): [string, unknown][] {
  return Object.entries(detail).flatMap(([key, value]): [string, unknown][] => {
    const members = value && typeof value === 'object' && !Array.isArray(value) ? Object.entries(value) : [];
    if (value === null) return [];
    return members.length > 0 ? members.map(([member, inner]) => [`${key}.${member}`, inner]) : [[key, value]];
  });
}

function gistOf(entry: AuditEntry): string {
  const texts = fieldsOf(entry).flatMap(([key, value]) =>
    typeof value === 'string' && value && !/(^|\.)(id|kind|fingerprint|project|task|agent)$|hash|sha/i.test(key)
      ? [value.slice(0, GIST_LENGTH)]
      : [],
  );
  return visibleLine([entry.tool, ...texts].filter(Boolean).join(' · ').replaceAll('\n', ' ').slice(0, GIST_LENGTH));
}

function Detail({ entry }: { entry: AuditEntry }): ReactElement {
  const task = useOverview(({ tasks }) => tasks.find(({ id }) => id === entry.task));
  const facts = {
    Entry: String(entry.seq),
    Time: new Date(entry.at).toISOString(),
    Task: task ? `${task.id} (${titleOf(task)})` : entry.task,
    Action: entry.action,
    By: entry.actor,
    Hash: entry.hash,
    'Previous hash': entry.previous,
  };
  return (
    <div className="entry-detail stack">
      <Fields values={Object.fromEntries(fieldsOf(entry))} />
      <dl className="entry-facts small muted">
        {Object.entries(facts).map(
          ([name, value]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>
                  <Name text={value} />
                </dd>
              </div>
            ),
        )}
      </dl>
    </div>
  );
}

export function EntryRow({ entry }: { entry: AuditEntry }): ReactElement {
  const [open, setOpen] = useState(false);
  return (
    <li className="entry">
      <button type="button" className="entry-head" aria-expanded={open} onClick={() => setOpen(!open)}>
        <ChevronRight className="chevron muted" />
        <time className="clip small muted">{moment(entry.at)}</time>
        <span>{EVENTS[entry.event]}</span>
        <span className="clip muted">{visibleLine(entry.actor)}</span>
        <code className="exact clip">{gistOf(entry)}</code>
      </button>
      {open && <Detail entry={entry} />}
    </li>
  );
}
