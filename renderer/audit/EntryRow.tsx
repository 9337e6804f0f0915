import { ChevronRight } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { AuditEntry, AuditEvent } from '../../electron/protocol/gate.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { KeyValueList } from '../actions/KeyValueList.tsx';
import { useTask } from '../engine/store.ts';
import { formatDateTime, formatTaskTitle } from '../ui/format.ts';
import { UntrustedLine } from '../ui/UntrustedText.tsx';

export const AUDIT_EVENT_LABELS: Record<AuditEvent, string> = {
  proposed: 'Proposed',
  verdict: 'Verdict',
  decided: 'Decided',
  started: 'Started',
  outcome: 'Outcome',
  reported: 'Unasked',
  rule: 'Rule',
  permission: 'Permission',
  mode: 'Mode',
  isolation: 'Isolation',
  route: 'Route',
  hook: 'Hook',
  server: 'Server',
  schedule: 'Schedule changed',
};

const MAX_SUMMARY_LENGTH = 200;

/** Flattens an entry's detail by one level, so that each member of an object such as `arguments` is its own field. */
function flattenDetail({ detail }: AuditEntry): [string, unknown][] {
  return Object.entries(detail).flatMap(([key, value]): [string, unknown][] => {
    const members = value && typeof value === 'object' && !Array.isArray(value) ? Object.entries(value) : [];
    if (value === null) return [];
    return members.length > 0 ? members.map(([member, inner]) => [`${key}.${member}`, inner]) : [[key, value]];
  });
}

/** These say in one word how a step came out, so they come first. */
const RESULT_FIELDS: Partial<Record<AuditEvent, string>> = { verdict: 'effect', decided: 'decision', outcome: 'state' };

function summariseEntry(entry: AuditEntry): string {
  const result = entry.detail[RESULT_FIELDS[entry.event] ?? ''];
  const texts = flattenDetail(entry).flatMap(([key, value]) =>
    typeof value === 'string' && value && !/(^|\.)(id|kind|fingerprint|project|task|agent)$|hash|sha/i.test(key)
      ? [value.slice(0, MAX_SUMMARY_LENGTH)]
      : [],
  );
  const parts = [result, entry.tool, entry.subject];
  const summary = [...new Set([...parts, ...texts])].filter(Boolean).join(' · ');
  return escapeLine(summary.replaceAll('\n', ' ').slice(0, MAX_SUMMARY_LENGTH));
}

function Detail({ entry }: { entry: AuditEntry }): ReactElement {
  const task = useTask(entry.task);
  const facts = {
    Entry: String(entry.seq),
    Time: new Date(entry.at).toISOString(),
    Task: task ? `${task.id} (${formatTaskTitle(task)})` : entry.task,
    Action: entry.action,
    About: entry.subject,
    By: entry.actor,
    Hash: entry.hash,
    'Previous hash': entry.previous,
  };
  return (
    <div className="entry-detail stack">
      <KeyValueList values={Object.fromEntries(flattenDetail(entry))} />
      <dl className="entry-facts small muted">
        {Object.entries(facts).map(
          ([name, value]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>
                  <UntrustedLine text={value} />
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
  const task = useTask(entry.task);
  return (
    <li className="entry">
      <button type="button" className="entry-head" aria-expanded={open} onClick={() => setOpen(!open)}>
        <ChevronRight className="chevron muted" />
        <time className="clip small muted">{formatDateTime(entry.at)}</time>
        <span>{AUDIT_EVENT_LABELS[entry.event]}</span>
        <span className="clip muted">{escapeLine(entry.actor)}</span>
        <code className="exact clip">{summariseEntry(entry)}</code>
        <span className="entry-task clip small muted">{task ? formatTaskTitle(task) : entry.task}</span>
      </button>
      {open && <Detail entry={entry} />}
    </li>
  );
}
