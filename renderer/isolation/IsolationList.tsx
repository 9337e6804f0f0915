import { findIsolationMismatch } from '../../electron/protocol/agent-cautions.ts';
import { Bullets } from '../ui/Bullets.tsx';
import { WarningNote } from '../ui/Callout.tsx';
import './isolation.css';
import { type ReactElement, useState } from 'react';
import {
  describeIsolationStatus,
  hasFullAccess,
  ISOLATIONS,
  type IsolationReport,
  listOpenProbes,
  PROBE_LABELS,
  type SelfTest,
} from '../../electron/protocol/isolation.ts';
import type { Isolation, TaskAgent } from '../../electron/protocol/task.ts';
import { escapeHidden, escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Progress } from '../ui/Spinner.tsx';
import { ISOLATION_ICONS } from './icons.ts';

interface ChoiceProps {
  current?: Isolation;
  agent?: TaskAgent | null;
  /** This leaves out full access. */
  isUnattended?: boolean;
  /** Without this callback, the list has no "Use" buttons. */
  onChoose?(isolation: Isolation): void;
}

function Probes({ test }: { test: SelfTest }): ReactElement {
  return (
    <table className="probes small" aria-label="Self-test">
      <tbody>
        {test.probes.map(({ name, result, detail }) => (
          <tr key={name}>
            <th scope="row">{PROBE_LABELS[name]}</th>
            <td>
              <span className={`tag ${result === 'open' ? 'bad' : 'good'}`} title={escapeLine(detail)}>
                {result}
              </span>
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Row({ known, current, agent = null, onChoose }: ChoiceProps & { known: IsolationReport }): ReactElement {
  const [tested, setTested] = useState<IsolationReport | null>(null);
  const testing = useMutation();
  const report = tested ?? known;
  const { name, mechanism, available, verified, problem, limits = [], confinement, selfTest } = report;
  const { label, summary, hasOwnSystem } = ISOLATIONS[name];
  const Icon = ISOLATION_ICONS[name];
  const isFull = hasFullAccess(name);
  const hasFailedTest = !isFull && listOpenProbes(report).length > 0;
  const mismatch = findIsolationMismatch(agent, name);
  const showsTest = tested !== null || name === current || hasFailedTest;
  return (
    <li className="stack" aria-label={label}>
      <div className="row">
        <Icon className={isFull ? 'bad' : available ? 'accent' : 'muted'} />
        <div className="grow">
          <strong>{label}</strong>
          <p className="small muted">{summary}</p>
          {mismatch && <p className="small warn">{mismatch}</p>}
        </div>
        {name === current && <span className={`tag ${isFull ? 'bad' : 'accent'}`}>In use</span>}
        {name !== current && onChoose && (
          <Button
            aria-label={`Use ${label}`}
            disabled={(!available && !hasOwnSystem) || mismatch !== null}
            onClick={() => onChoose(name)}
          >
            Use
          </Button>
        )}
      </div>
      <div className="isolation-detail stack small">
        <div className="row">
          <p className="grow" role="status">
            {available && <span className="muted">Mechanism: {escapeLine(mechanism)}. </span>}
            <span className={verified ? 'good' : (isFull || hasFailedTest) && available ? 'bad' : 'muted'}>
              {describeIsolationStatus(report)}
            </span>
          </p>
          {available && (
            <Button
              variant="quiet"
              className="small"
              disabled={testing.busy}
              onClick={() => testing.run(() => call('isolation/test', { isolation: name }).then(setTested))}
            >
              Run the self-test
            </Button>
          )}
        </div>
        {confinement?.isWhole && <p className="muted">{escapeHidden(confinement.detail)}</p>}
        {confinement?.isWhole === false && <WarningNote warning={confinement.detail} />}
        {testing.busy && <Progress>Trying the boundary from inside a new sandbox…</Progress>}
        {selfTest && showsTest && !testing.busy && <Probes test={selfTest} />}
        <WarningNote warning={problem} />
        {limits.length > 0 && <Bullets items={limits} muted />}
        <ErrorNote error={testing.error} />
      </div>
    </li>
  );
}

/**
 * Lists each isolation with its status on this computer. Changing `revision` forgets the self-tests that were run here.
 */
export function IsolationList({ revision = 0, ...choosing }: ChoiceProps & { revision?: number }): ReactElement {
  const { data, error } = useQuery('isolation/list', {}, revision);
  if (!data) return error ? <ErrorNote error={error} /> : <Progress>Checking this computer…</Progress>;
  return (
    <ul className="isolations plain-list panel" aria-label="Isolations">
      {data
        .filter(({ name }) => !(choosing.isUnattended && hasFullAccess(name)))
        .map((known) => (
          <Row key={`${known.name} ${revision}`} known={known} {...choosing} />
        ))}
    </ul>
  );
}
